package check

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"sidereal/internal/secret"
	"sidereal/internal/survey"
)

// formatVersion is that of the JSON form.
const formatVersion = 1

// Results are those of all pipelines.
type Results []Result

// Count returns the number of findings of a level.
func (results Results) Count(level survey.Level) (count int) {
	for _, result := range results {
		for _, finding := range result.Findings {
			if finding.Level == level {
				count++
			}
		}
	}
	return count
}

// Summary counts the findings in one line.
func (results Results) Summary() string {
	summary := survey.Count(results.Count(survey.Error), "error")
	if count := results.Count(survey.Unreachable); count > 0 {
		summary += fmt.Sprintf(", %d unreachable", count)
	}
	summary += ", " + survey.Count(results.Count(survey.Warning), "warning")
	if count := results.Count(survey.Unchecked); count > 0 {
		summary += fmt.Sprintf(", %d not checked", count)
	}
	return summary
}

// oneLine also keeps a name or a value from posing as a line of the report.
func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(secret.Scrub(text))
}

// shown returns the results as they may be printed, with no list that is nil.
func (results Results) shown() Results {
	shown := Results{}
	for _, result := range results {
		clean := Result{Pipeline: oneLine(result.Pipeline), Plan: secret.Scrub(result.Plan), Findings: []survey.Finding{}, Statements: []survey.Statement{}}
		for _, note := range result.Notes {
			clean.Notes = append(clean.Notes, oneLine(note))
		}
		for _, f := range result.Findings {
			finding := survey.Finding{Level: f.Level, Text: oneLine(f.Text), Fix: oneLine(f.Fix)}
			for _, subject := range f.Subjects {
				finding.Subjects = append(finding.Subjects, oneLine(subject))
			}
			clean.Findings = append(clean.Findings, finding)
		}
		for _, s := range result.Statements {
			clean.Statements = append(clean.Statements, survey.Statement{Sink: s.Sink, Table: oneLine(s.Table), Text: secret.Scrub(s.Text)})
		}
		shown = append(shown, clean)
	}
	return shown
}

// WriteJSON writes one object.
func (results Results) WriteJSON(out io.Writer, verdicts Verdicts) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Version   int      `json:"version"`
		Pipelines Results  `json:"pipelines"`
		Files     Verdicts `json:"files"`
	}{formatVersion, results.shown(), verdicts})
}

// WriteText puts each pipeline's gravest findings last, where a terminal still shows them, and then any verdicts.
func (results Results) WriteText(out io.Writer, verdicts Verdicts) error {
	var text strings.Builder
	for _, result := range results.shown() {
		fmt.Fprintf(&text, "== %s\n", result.Pipeline)
		result.writeFindings(&text, survey.OK)
		result.writePlan(&text)
		if len(result.Statements) > 0 {
			text.WriteString("\n-- `run` would do this, going by the sample:\n")
		}
		for _, statement := range result.Statements {
			switch statement.Sink {
			case "starrocks":
				fmt.Fprintf(&text, "%s;\n", statement.Text)
			case "lake":
				fmt.Fprintf(&text, "-- lake table %s\n", oneLine(statement.Text))
			default:
				fmt.Fprintf(&text, "-- %s\n", oneLine(statement.Text))
			}
		}
		for _, level := range []survey.Level{survey.Unchecked, survey.Warning, survey.Unreachable, survey.Error} {
			result.writeFindings(&text, level)
		}
		text.WriteString("\n")
	}
	verdicts.write(&text)
	_, err := io.WriteString(out, text.String())
	return err
}

// writePlan indents the plan, so that none of its values can pose as a line of the report.
func (result Result) writePlan(text *strings.Builder) {
	if result.Plan != "" {
		text.WriteString("\n-- the plan; what it leaves out has its default:\n")
	}
	for line := range strings.Lines(result.Plan) {
		text.WriteString("    " + line)
	}
	if len(result.Notes) > 0 {
		fmt.Fprintf(text, "\nnote  %s\n", strings.Join(result.Notes, "\nnote  "))
	}
}

func (result Result) writeFindings(text *strings.Builder, level survey.Level) {
	for _, f := range result.Findings {
		switch {
		case f.Level != level:
		case level == survey.OK:
			for _, subject := range f.Subjects {
				fmt.Fprintf(text, "ok  %s: %s\n", subject, f.Text)
			}
		default:
			below := "\n" + strings.Repeat(" ", len(level)+2)
			fmt.Fprintf(text, "\n%s  %s\n    %s\n", strings.ToUpper(string(level)), strings.Join(firstFew(f.Subjects), below), f.Text)
			if f.Fix != "" {
				fmt.Fprintf(text, "    fix: %s\n", f.Fix)
			}
		}
	}
}

// firstFew replaces the end of a long list with its length.
func firstFew(names []string) []string {
	const shown = 4
	if len(names) <= shown+1 {
		return names
	}
	return append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
}

func listed(names []string) string { return strings.Join(firstFew(names), ", ") }
