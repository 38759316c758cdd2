package transform

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// Derivation is the same for queries that differ only in layout, key or declared types, and zero for a nil one.
func (q *Query) Derivation() cdc.Derivation {
	if q == nil {
		return cdc.Derivation{}
	}
	var selects []string
	digest := sha256.New()
	spell := func(e flinksql.Expr) string {
		writeTree(digest, e)
		return flinksql.Format(withoutStrings(e))
	}
	for _, branch := range q.Branches {
		var items []string
		for i, item := range branch.Select {
			if item.Value == nil {
				items = append(items, "*")
				fmt.Fprint(digest, "*,")
				continue
			}
			text, name := spell(item.Value), nameOf(item)
			if i < len(q.Columns) && len(starsOf(branch)) == 0 {
				name = q.Columns[i].Name
			}
			if fmt.Fprintf(digest, "%q,", strings.ToLower(name)); name != "" && name != plainColumn(item.Value) {
				text += " AS " + flinksql.Format(&flinksql.Name{Parts: []string{name}})
			}
			items = append(items, text)
		}
		text := "SELECT " + strings.Join(items, ", ")
		if branch.Where != nil {
			text += " WHERE " + spell(branch.Where)
		}
		selects = append(selects, text)
		fmt.Fprint(digest, ";")
	}
	text := strings.Join(selects, " UNION ALL ")
	if zone := q.Options.Zone; zone != nil && zone != time.UTC {
		text += " -- in " + zone.String()
		fmt.Fprint(digest, zone)
	}
	return cdc.Derivation{Text: text, Digest: fmt.Sprintf("%.8x", digest.Sum(nil))}
}

// writeTree is part of the lake's format, through the digest: a query must always be written alike.
func writeTree(out io.Writer, e flinksql.Expr) {
	switch e := e.(type) {
	case *flinksql.Literal:
		fmt.Fprintf(out, "%d%q%q", e.Kind, e.Text, e.Units)
	case *flinksql.Name:
		fmt.Fprint(out, strings.ToLower(fmt.Sprintf("%q", e.Parts)))
	case *flinksql.Keyword:
		fmt.Fprintf(out, "<%s>", e.Text)
	case *flinksql.Cast:
		fmt.Fprintf(out, "(%t %s %t %d ", e.Try, e.To.Type, e.To.Fixed, e.To.Length)
		writeTree(out, e.Value)
		fmt.Fprint(out, ")")
	case *flinksql.Call:
		fmt.Fprintf(out, "%s(", e.Name)
		for _, arg := range e.Args {
			writeTree(out, arg)
		}
		fmt.Fprint(out, ")")
	}
}

// withoutStrings hides what may be a salt, or other text from the environment.
func withoutStrings(e flinksql.Expr) flinksql.Expr {
	switch e := e.(type) {
	case *flinksql.Literal:
		if e.Kind == flinksql.StringLiteral || e.Kind == flinksql.BytesLiteral {
			return &flinksql.Literal{Kind: e.Kind, Text: "…"}
		}
	case *flinksql.Cast:
		cast := *e
		cast.Value = withoutStrings(e.Value)
		return &cast
	case *flinksql.Call:
		call := &flinksql.Call{Name: e.Name}
		for i, arg := range e.Args {
			if e.Name != "FIELD" || i == 0 {
				arg = withoutStrings(arg)
			}
			call.Args = append(call.Args, arg)
		}
		return call
	}
	return e
}
