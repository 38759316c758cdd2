package check

import (
	"fmt"
	"strings"

	"sidereal/internal/survey"
)

// Verdict says whether a file runs as it is.
type Verdict struct {
	File string `json:"file"`
	// Runs is yes, no, or unknown if a server has not answered.
	Runs      string   `json:"runs"`
	Pipelines []string `json:"pipelines"`
	// Reasons say why it is not yes.
	Reasons []string `json:"reasons"`
	notes   int
}

// Verdicts are those on all files.
type Verdicts []Verdict

// VerdictOn takes the error of reading a file, and the results of its pipelines.
func VerdictOn(file string, err error, results Results) Verdict {
	v := Verdict{File: oneLine(file), Runs: "yes", Pipelines: []string{}, Reasons: []string{}}
	for _, problem := range unjoined(err) {
		v.Runs, v.Reasons = "no", append(v.Reasons, oneLine(strings.TrimPrefix(problem.Error(), file+", ")))
	}
	grave := survey.Error
	if results.Count(survey.Error) > 0 {
		v.Runs = "no"
	} else if err == nil && results.Count(survey.Unreachable) > 0 {
		v.Runs, grave = "unknown", survey.Unreachable
	}
	for _, result := range results.shown() {
		v.Pipelines, v.notes = append(v.Pipelines, result.Pipeline), v.notes+len(result.Notes)
		for _, f := range result.Findings {
			if f.Level == grave {
				v.Reasons = append(v.Reasons, strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", listed(f.Subjects), f.Text, f.Fix), "; "))
			}
		}
	}
	return v
}

func (verdicts Verdicts) write(text *strings.Builder) {
	if len(verdicts) == 0 {
		return
	}
	text.WriteString("== files\n")
	running := 0
	for _, v := range verdicts {
		if v.Runs == "yes" {
			running++
			fmt.Fprintf(text, "runs unchanged  %s: %s, %s\n", v.File, survey.Count(len(v.Pipelines), "pipeline"), survey.Count(v.notes, "note"))
		}
	}
	for _, group := range []struct{ runs, lead string }{{"unknown", "not known   "}, {"no", "does not run"}} {
		for _, v := range verdicts {
			if v.Runs == group.runs {
				fmt.Fprintf(text, "%s    %s\n    %s\n", group.lead, v.File, strings.Join(firstFew(v.Reasons), "\n    "))
			}
		}
	}
	fmt.Fprintf(text, "\nrun unchanged: %d of %s\n", running, survey.Count(len(verdicts), "file"))
}
