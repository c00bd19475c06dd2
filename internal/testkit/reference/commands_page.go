package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Complete adds what cobra would add only when it runs.
func Complete(root *cobra.Command) *cobra.Command {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return root
}

// commandsFrom returns a command and all below it, hidden ones too.
func commandsFrom(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsFrom(sub)...)
	}
	return all
}

func isPublic(cmd *cobra.Command) bool {
	return cmd == nil || !cmd.Hidden && cmd.Name() != "help" && isPublic(cmd.Parent())
}

func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	add := func(f *pflag.Flag) { flags = append(flags, f) }
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return flags
}

func commandsPage(root *cobra.Command) (string, error) {
	p := newPage("Commands and flags", "the help texts of cmd/weir",
		"This is what `--help` prints. [Commands](../commands.md) has the exit codes, and explains what they print.")
	all := commandsFrom(Complete(root))
	for _, cmd := range all {
		p.require(cmd.Short, "the command "+cmd.CommandPath(), "set its Short")
		for _, f := range flagsOf(cmd) {
			p.require(f.Usage, "the flag "+cmd.CommandPath()+" --"+f.Name, "give it a usage text")
		}
	}
	// Each shell's help is cobra's own, and long.
	all = slices.DeleteFunc(all, func(cmd *cobra.Command) bool {
		return !isPublic(cmd) || strings.HasPrefix(cmd.CommandPath(), "weir completion ")
	})
	p.table("Command", "Does")
	for _, cmd := range all[1:] {
		p.row(fmt.Sprintf("[%s](#%s)", code(cmd.CommandPath()), strings.ReplaceAll(cmd.CommandPath(), " ", "-")), cmd.Short)
	}
	for _, cmd := range all {
		p.command(cmd)
	}
	return p.finish()
}

func (p *page) command(cmd *cobra.Command) {
	p.paragraph("## " + cmd.CommandPath())
	// Help is plain text, whose layout Markdown would lose.
	p.paragraph("```text\n" + cmd.UseLine() + "\n\n" + strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")) + "\n```")
	if cmd.Example != "" {
		p.paragraph("```sh" + strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n") + "\n```")
	}
	flags := slices.DeleteFunc(flagsOf(cmd), func(f *pflag.Flag) bool { return f.Hidden })
	if len(flags) > 0 {
		p.table("Flag", "Default", "Meaning")
	}
	for _, f := range flags {
		value, usage := pflag.UnquoteUsage(f)
		spelling := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
		fallback := f.DefValue
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		if slices.Contains([]string{"false", "0", "0s", "[]"}, fallback) {
			fallback = ""
		}
		p.row(code(spelling), code(fallback), usage)
	}
}
