package main

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/weir/weir/internal/testkit/reference"
)

// scriptOf returns a block's shell commands: all of it, or a transcript's lines after the prompt.
func scriptOf(block excerpt) string {
	if block.info == "sh" || block.info == "bash" {
		return block.text
	}
	var script strings.Builder
	continued := false
	for line := range strings.Lines(block.text) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted || continued {
			script.WriteString(command)
			continued = strings.HasSuffix(line, "\\\n")
		}
	}
	return script.String()
}

// callsOfWeir returns the arguments of each call in a script, also through go run, docker run and kubectl exec.
func callsOfWeir(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 {
			return true
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, strings.Trim(script[word.Pos().Offset():word.End().Offset()], `"'`))
		}
		isWeir := func(word string) bool { return path.Base(strings.Split(word, ":")[0]) == "weir" }
		launched := len(words) > 1 && slices.Contains([]string{"go run", "docker run", "kubectl exec"}, words[0]+" "+words[1])
		if at := slices.IndexFunc(words, isWeir); at == 0 || at > 0 && launched {
			calls = append(calls, words[at+1:])
		}
		return true
	})
	return calls, nil
}

// findCommand refuses a subcommand that does not exist, which cobra takes for an argument.
func findCommand(args []string) (*cobra.Command, []string, error) {
	cmd, rest, err := reference.Complete(newRootCommand()).Find(args)
	if err == nil && cmd.HasSubCommands() && len(rest) > 0 && rest[0] == strings.ToLower(rest[0]) && !strings.HasPrefix(rest[0], "-") {
		err = fmt.Errorf("%s has no command %q", cmd.CommandPath(), rest[0])
	}
	cmd.InitDefaultHelpFlag()
	return cmd, rest, err
}

// parseCall does all that weir does with a command line before it runs the command.
func parseCall(args []string) error {
	cmd, rest, err := findCommand(args)
	if err = cmp.Or(err, cmd.ParseFlags(rest)); err != nil || cmd.Flags().Changed("help") {
		return err
	}
	return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// parseMention is for a command in a sentence, which may leave out values and arguments.
func parseMention(args []string) error {
	if args[0] == strings.ToUpper(args[0]) && !strings.HasPrefix(args[0], "-") { // a placeholder
		return nil
	}
	cmd, rest, err := findCommand(args)
	for _, word := range rest {
		if word == "|" {
			break
		}
		name, _, _ := strings.Cut(strings.Trim(word, "[]"), "=")
		if long, isLong := strings.CutPrefix(name, "--"); isLong && cmd.Flag(long) == nil ||
			len(name) == 2 && name[0] == '-' && cmd.Flags().ShorthandLookup(name[1:]) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), name)
		}
	}
	return err
}

// It is not parallel, since building a tree of commands sets a variable of cobra's.
func TestTheManualsCommandLinesParse(t *testing.T) {
	parsed := 0
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			calls, err := callsOfWeir(scriptOf(block))
			if err != nil {
				t.Errorf("%s: no shell would take this: %v", block.place, err)
			}
			for _, args := range calls {
				parsed++
				if err := parseCall(args); err != nil {
					t.Errorf("%s: weir %s: %v", block.place, strings.Join(args, " "), err)
				}
			}
		}
		for _, span := range page.spans {
			if words := strings.Fields(span.text); len(words) > 1 && words[0] == "weir" && !strings.HasPrefix(words[1], ":") {
				if err := parseMention(words[1:]); err != nil {
					t.Errorf("%s: %s: %v", span.place, span.text, err)
				}
			}
		}
	}
	t.Logf("%d command lines", parsed)
	if parsed == 0 {
		t.Error("no command line was found")
	}
}

func TestAStaleCommandLineIsCaught(t *testing.T) {
	for _, script := range []string{
		"weir rum", "cd x && weir run --until-done | tail", "go run ./cmd/weir lag delat", "kubectl exec POD -- /weir verify --from yesterday",
		"weir backfill \\\n --table", "x=$(weir sandbox query --dir d select 1)",
	} {
		if calls, err := callsOfWeir(script); err != nil || len(calls) != 1 || parseCall(calls[0]) == nil {
			t.Errorf("%q passes, as %q: %v", script, calls, err)
		}
	}
	for _, mention := range []string{"rum", "plan --scheme", "dead-letters resend", "run -x"} {
		if parseMention(strings.Fields(mention)) == nil {
			t.Errorf("weir %s passes", mention)
		}
	}
}
