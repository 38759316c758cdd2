package snowflake

import "strings"

// TableName returns the table of a topic that the config gives none. It takes the topic's name without its namespace.
func TableName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isIdentifierRune(r) {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
	if name == "" || name[0] < 'A' || name[0] > 'Z' {
		return "_" + name
	}
	return name
}

// ViewName returns the name of a table's view of current rows.
func ViewName(table string) string { return table + "_CURRENT" }

// isIdentifierRune is for a name in upper case that needs no quotes.
func isIdentifierRune(r rune) bool {
	return 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '$'
}
