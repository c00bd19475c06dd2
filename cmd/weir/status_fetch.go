package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service/api"
)

// runningWeir is another process, which status asks.
type runningWeir struct{ url, token string }

// findRunning falls back on the default address where no config is at hand and none was named.
// The token of a config that merely lies here is not sent to another URL.
func findRunning(cmd *cobra.Command, flags *configFlags, url, tokenFile string) (runningWeir, error) {
	w := runningWeir{cmp.Or(url, "127.0.0.1:9464"), os.Getenv("WEIR_TOKEN")}
	if tokenFile != "" {
		content, err := os.ReadFile(tokenFile)
		if err != nil {
			return w, usageError(fmt.Errorf("--token-file: %w", err))
		}
		w.token = string(content)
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
			return w, usageError(errors.New("the config says api: false, so that weir gives no status; read its /metrics, or remove the key"))
		}
		host, port, _ := net.SplitHostPort(c.Listen) // Load has checked it
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		w.url = net.JoinHostPort(host, port)
	}
	if w.token == "" {
		w.token, err = c.Token.Reveal()
	}
	return w, err
}

func (w runningWeir) status(ctx context.Context) (status api.Status, err error) {
	if !strings.Contains(w.url, "://") {
		w.url = "http://" + w.url
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(w.url, "/")+"/api/v1/status", http.NoBody)
	if err != nil {
		return status, usageError(err)
	}
	if token := strings.TrimSpace(w.token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	const elsewhere = "is weir running there? Name another with --url"
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, fmt.Errorf("%w; %s", err, elsewhere)
	}
	defer response.Body.Close()
	var answer struct {
		api.Status
		Error string `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 256<<20)).Decode(&answer)
	at := request.URL.Redacted()
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return status, fmt.Errorf("%s answered %s; give its token with --token-file or WEIR_TOKEN", at, response.Status)
	case response.StatusCode != http.StatusOK:
		return status, fmt.Errorf("%s answered %s; %s", at, response.Status, cmp.Or(answer.Error, elsewhere))
	case err != nil || answer.Pipelines == nil:
		return status, fmt.Errorf("%s gave no status; %s", at, elsewhere)
	}
	return answer.Status, nil
}
