package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service/api"
)

// findRunning falls back on the default address where no config is at hand and none was named.
// The token of a config that merely lies here is not sent to another URL.
func findRunning(cmd *cobra.Command, flags *configFlags, url, tokenFile string) (api.Client, error) {
	w := api.Client{URL: cmp.Or(url, "127.0.0.1:9464"), Token: os.Getenv("WEIR_TOKEN")}
	if tokenFile != "" {
		content, err := os.ReadFile(tokenFile)
		if err != nil {
			return w, usageError(fmt.Errorf("--token-file: %w", err))
		}
		w.Token = string(content)
	}
	if _, err := os.Stat(flags.path); !cmd.Flags().Changed("config") && (url != "" || errors.Is(err, fs.ErrNotExist)) {
		return w, nil
	}
	// No cluster is asked, so as with a sandbox the config need not name one, nor have its secrets at hand.
	const unused = "127.0.0.1:1"
	c, err := config.Load(flags.path, config.Options{Pipeline: flags.pipeline, Sandbox: &config.Sandbox{
		Kafka: unused, Registry: "http://" + unused, BigQueryHTTP: unused, BigQueryGRPC: unused,
	}})
	if err != nil {
		return w, err
	}
	if url == "" {
		if !c.API {
			return w, usageError(errors.New("that weir gives no status, since the config says api: false, or listens beyond loopback without a token; " +
				"read its /metrics, or set api: true and token_file"))
		}
		host, port, _ := net.SplitHostPort(c.Listen) // Load has checked it
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		w.URL = net.JoinHostPort(host, port)
	}
	if w.Token == "" {
		w.Token, err = c.Token.Reveal()
	}
	return w, err
}
