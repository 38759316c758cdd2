package seatunnel

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/seatunnel/zeta"
	"sidereal/internal/translate"
	"sidereal/starrocks"
)

const templateKey = "save_mode_create_template"

var (
	// tablePlaceholders may be in any option of a sink, and templatePlaceholders in its template.
	tablePlaceholders    = strings.Fields("database_name schema_name schema_full_name table_name table_full_name primary_key unique_key field_names")
	templatePlaceholders = strings.Fields("database table comment rowtype_fields rowtype_primary_key rowtype_unique_key rowtype_duplicate_key")
	placeholderSyntax    = regexp.MustCompile(`\$\{(\w+)(:[^}]*)?\}`)
)

func isPlaceholder(key, name string) bool {
	return slices.Contains(tablePlaceholders, name) || strings.EqualFold(key, templateKey) && slices.Contains(templatePlaceholders, name)
}

// filled returns an option with what its placeholders say of the upstream table.
func (p *pipeline) filled(o translate.Option) translate.Option {
	path := p.from.path
	above := path[:len(path)-1]
	values := map[string]string{
		"table_name": path[len(path)-1], "table_full_name": strings.Join(path, "."), "schema_full_name": strings.Join(above, "."),
		"primary_key": strings.Join(p.key, ","), "unique_key": strings.Join(p.from.uniqueKey, ","),
	}
	if len(above) > 1 || len(above) == 1 && p.from.schemaFirst {
		values["schema_name"], above = above[len(above)-1], above[:len(above)-1]
	}
	values["database_name"] = strings.Join(above, ".")
	for i, c := range p.columns {
		values["field_names"] += strings.Repeat(",", min(i, 1)) + c.Name
	}
	return o.As(placeholderSyntax.ReplaceAllStringFunc(o.Value, func(written string) string {
		parts := placeholderSyntax.FindStringSubmatch(written)
		if !slices.Contains(tablePlaceholders, parts[1]) {
			return written
		}
		return cmp.Or(values[parts[1]], strings.TrimSpace(strings.TrimPrefix(parts[2], ":")))
	}))
}

// isDefaultTemplate tells SeaTunnel's own, which says what sidereal's does.
func isDefaultTemplate(text string) bool {
	return strings.Replace(strings.Join(strings.Fields(text), ""), "COMMENT'${comment}'", "", 1) == "CREATETABLEIFNOTEXISTS`${database}`.`${table}`"+
		`(${rowtype_primary_key},${rowtype_fields})ENGINE=OLAPPRIMARYKEY(${rowtype_primary_key})DISTRIBUTEDBYHASH(${rowtype_primary_key})PROPERTIES("replication_num"="1")`
}

var (
	// templateSyntax has the table's name, and what follows the bracket after it.
	templateSyntax = regexp.MustCompile("(?is)^\\s*CREATE\\s+TABLE\\s+(?:IF\\s+NOT\\s+EXISTS\\s+)?((?:`[^`]*`|[^\\s(`])+)\\s*\\((.*)$")
	// definitionSyntax has the name that starts an element of that list, in backquotes or not, and the rest.
	definitionSyntax = regexp.MustCompile("(?s)^\\s*(?:`((?:[^`]|``)+)`|([^\\s`]+))\\s*(.*?)\\s*$")
	// textOrComment matches a string or a quoted name too, as a comment cannot start within one.
	textOrComment = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|/\*.*?\*/|--[^\n]*`)
	textEscapes   = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`)
)

// withoutComments is needed before a template is cut up, and its lines are joined.
func withoutComments(template string) string {
	return textOrComment.ReplaceAllStringFunc(template, func(match string) string {
		if match[0] == '-' || match[0] == '/' {
			return " "
		}
		return match
	})
}

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, "`"+strings.ReplaceAll(name, "`", "``")+"`")
	}
	return strings.Join(quoted, ", ")
}

// statementOf writes a template out as one for `create_table`, with all of its columns.
func (p *pipeline) statementOf(template translate.Option, database string) string {
	const allFields = "${rowtype_fields}"
	names := strings.NewReplacer("${database}", database, "${table}", p.target, "${table_name}", p.target)
	parts := templateSyntax.FindStringSubmatch(withoutComments(template.Value))
	if parts == nil {
		template.Fail("this must start as in CREATE TABLE IF NOT EXISTS `${database}`.`${table}` (%s)", allFields)
		return ""
	} else if name := names.Replace(strings.ReplaceAll(parts[1], "`", "")); name != database+"."+p.target && name != p.target {
		template.Fail("this creates %s, and the sink loads %s.%s; name the table `${database}`.`${table}`", name, database, p.target)
	}
	body := placeholderSyntax.ReplaceAllStringFunc(parts[2], func(written string) string {
		value, known := map[string]string{
			"${rowtype_primary_key}": quoteAll(p.key), "${rowtype_unique_key}": quoteAll(p.from.uniqueKey), allFields: allFields,
			"${database}": textEscapes.Replace(database), "${table}": textEscapes.Replace(p.target), "${table_name}": textEscapes.Replace(p.target),
		}[written]
		if written == "${comment}" {
			return textEscapes.Replace(p.from.comment)
		} else if !known {
			template.Fail("SeaTunnel does not fill in %s here; write it out", written)
		} else if value == "" {
			template.Fail("the rows have no key for %s; give the schema one, and keep its columns' names in a Sql transform, or write the names out", written)
		}
		return value
	})
	items, rest := translate.CutList(body)
	columns, listed := p.result(), map[int]bool{}
	define := func(c cdc.Column) string {
		return starrocks.ColumnDefinition(c, slices.ContainsFunc(p.key, func(name string) bool { return strings.EqualFold(name, c.Name) }))
	}
	for i, item := range items {
		definition := definitionSyntax.FindStringSubmatch(item)
		if items[i] = strings.TrimSpace(item); definition == nil || items[i] == allFields {
			continue
		}
		name := strings.ReplaceAll(definition[1], "``", "`") + definition[2]
		column := zeta.Find(p.columns, name)
		if listed[column] = true; definition[3] == "" && column < 0 {
			template.Fail("there is no column %s to take its type from; %s", name, zeta.Advice(p.columns, name))
		} else if definition[3] == "" {
			items[i] = define(columns[column])
		}
	}
	if i := slices.Index(items, allFields); i >= 0 {
		var others []string
		for column, c := range columns {
			if !listed[column] {
				others = append(others, define(c))
			}
		}
		items = slices.Replace(items, i, i+1, others...)
	}
	statement := "CREATE TABLE IF NOT EXISTS {database}.{table} (" + strings.Join(items, ", ") + rest
	if rest == "" || strings.Contains(statement, allFields) {
		template.Fail("the list of columns has no end, or %s is not an element of it; put commas around that, within the first brackets", allFields)
	}
	return statement
}
