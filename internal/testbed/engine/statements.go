package engine

import (
	"regexp"
	"strings"
)

// These do not use sidereal's lexer, whose faults would then reach both sides of a comparison.
var (
	scriptPiece = regexp.MustCompile("(?s)'[^']*'|`[^`]*`|\"[^\"]*\"|--[^\r\n]*|/\\*.*?\\*/|.")
	setOpening  = regexp.MustCompile(`(?i)^(BEGIN\s+STATEMENT\s+SET$|EXECUTE\s+STATEMENT\s+SET\s+BEGIN\b)`)
)

// Statements splits a job file as Flink's SQL client does: at semicolons, with hints kept and comments dropped.
// A statement set, in either of its forms, becomes one EXECUTE STATEMENT SET.
func Statements(text string) []string {
	var statements []string
	set := ""
	for _, statement := range splitAtSemicolons(text) {
		switch opening := setOpening.FindString(statement); {
		case set != "" && strings.EqualFold(statement, "END"):
			statements, set = append(statements, set+"END"), ""
		case set != "":
			set += statement + ";\n"
		case opening != "":
			set = "EXECUTE STATEMENT SET BEGIN\n"
			if first := statement[len(opening):]; first != "" {
				set += strings.TrimSpace(first) + ";\n"
			}
		default:
			statements = append(statements, statement)
		}
	}
	if set != "" {
		statements = append(statements, set) // for Flink to refuse
	}
	return statements
}

func splitAtSemicolons(text string) (statements []string) {
	var current strings.Builder
	for _, piece := range append(scriptPiece.FindAllString(text, -1), ";") {
		switch {
		case piece == ";":
			if statement := strings.TrimSpace(current.String()); statement != "" {
				statements = append(statements, statement)
			}
			current.Reset()
		case strings.HasPrefix(piece, "--"), strings.HasPrefix(piece, "/*") && !strings.HasPrefix(piece, "/*+"):
			current.WriteByte(' ')
		default:
			current.WriteString(piece)
		}
	}
	return statements
}
