package main

import (
	"strings"

	"github.com/spf13/cobra"

	"sidereal/cdc/format"
	"sidereal/internal/config"
	"sidereal/internal/monitor"
	"sidereal/internal/plan"
)

func words(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

var (
	sinkKind     = words(plan.SinkKinds...)
	anyFile      = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	anyFolder    = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	pipelineFile = cobra.FixedCompletions(config.Extensions, cobra.ShellCompDirectiveFilterFileExt)
)

// flagCompletions has what a shell offers as the value of a flag, by command and flag. Other flags offer nothing.
var flagCompletions = map[string]map[string]cobra.CompletionFunc{
	"run": {
		"log-level":  words("debug", "info", "warn", "error"),
		"log-format": words("text", "json"),
		"listen":     words(monitor.Off, monitor.DefaultAddresses()[0]),
	},
	"init": {
		"format": words(append(format.Names(), format.Archive)...), "output": pipelineFile, "lake": anyFolder,
		"token-file": anyFile, "ca-file": anyFile, "cert-file": anyFile, "key-file": anyFile, "starrocks-password-file": anyFile,
	},
	"decode":         {"format": words(format.Names()...)},
	"replay":         {"from": words("auto", "mirror", "changelog")},
	"verify":         {"against": words("auto", "mirror", "topic", "source", "starrocks:"), "temp-dir": anyFolder},
	"dlq":            {"sink": sinkKind},
	"pause":          {"sink": sinkKind},
	"resume":         {"sink": sinkKind},
	"rewind":         {"sink": sinkKind, "to": words("earliest")},
	"accept-loss":    {"sink": sinkKind},
	"retire":         {"sink": sinkKind},
	"lake scan":      {"output": words(scanFormats...), "file": anyFile, "url": anyFolder},
	"lake tables":    {"output": words("table", "jsonl"), "url": anyFolder},
	"lake snapshots": {"output": words("table", "jsonl"), "url": anyFolder},
	"lake compact":   {"output": words("table", "jsonl"), "url": anyFolder, "config": pipelineFile},
	"lake segments":  {"output": words("table", "jsonl")},
}

// addCompletion adds the command `completion`, and tells it what each command takes.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	// Else `sidereal completion tcsh > file` would succeed, and fill the file with help.
	completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	completion.Example = `  sidereal completion bash > ~/.local/share/bash-completion/completions/sidereal
  sidereal completion zsh > "${fpath[1]}/_sidereal"
  sidereal completion fish > ~/.config/fish/completions/sidereal.fish
  sidereal completion powershell | Out-String | Invoke-Expression`

	for _, command := range descendants(root) {
		path := strings.TrimPrefix(command.CommandPath(), root.Name()+" ")
		for flag, complete := range flagCompletions[path] {
			_ = command.RegisterFlagCompletionFunc(flag, complete) // a test sees to it that the flags exist
		}
		if command.LocalFlags().Lookup("pipeline") != nil {
			_ = command.RegisterFlagCompletionFunc("pipeline", pipelineName)
		}
		switch {
		case path == "decode":
			command.ValidArgsFunction = anyFile
		case strings.Contains(command.Use, "FILE..."):
			command.ValidArgsFunction = pipelineFile
		case strings.Contains(command.Use, "FILE"):
			command.ValidArgsFunction = firstOnly(pipelineFile)
		}
	}
}

// pipelineName offers those of the file that the command line names.
func pipelineName(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if file := command.Flags().Lookup("config"); file != nil {
		args = []string{file.Value.String()}
	}
	pipelines, _ := config.Load(args[:min(1, len(args))]...) // a bad file offers none
	return namesOf(pipelines), cobra.ShellCompDirectiveNoFileComp
}

func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, args, typed)
	}
}

// descendants lists a command and all below it.
func descendants(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, subcommand := range command.Commands() {
		all = append(all, descendants(subcommand)...)
	}
	return all
}
