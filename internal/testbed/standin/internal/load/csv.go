package load

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

const csvNull = `\N`

type csvDialect struct {
	separator, delimiter string
	// enclose and escape are one byte long, or empty.
	enclose, escape string
	trimSpace       bool
	skipHeader      int
}

// record splits the first row off the data, and returns its fields, its text and what follows.
func (d csvDialect) record(data string) (fields []string, line, rest string) {
	if d.enclose == "" && d.escape == "" {
		line, rest, _ = strings.Cut(data, d.delimiter)
		fields = strings.Split(line, d.separator)
		if d.trimSpace {
			for i := range fields {
				fields[i] = strings.Trim(fields[i], " ")
			}
		}
		return fields, line, rest
	}
	rest = data
	for more := true; more; rest, more = strings.CutPrefix(rest, d.separator) {
		var text string
		text, rest = d.field(rest)
		fields = append(fields, text)
	}
	return fields, data[:len(data)-len(rest)], strings.TrimPrefix(rest, d.delimiter)
}

// field reads up to the next separator or delimiter that is neither enclosed nor escaped.
func (d csvDialect) field(data string) (text, rest string) {
	if d.trimSpace {
		data = strings.TrimLeft(data, " ")
	}
	enclosed := d.enclose != "" && strings.HasPrefix(data, d.enclose)
	if enclosed {
		data = data[1:]
	}
	var out []byte
	protected := 0
	for data != "" && (enclosed || !strings.HasPrefix(data, d.separator) && !strings.HasPrefix(data, d.delimiter)) {
		switch c := data[:1]; {
		case enclosed && strings.HasPrefix(data, c+c) && c == d.enclose:
			out, data = append(out, data[0]), data[2:]
		case enclosed && c == d.enclose:
			enclosed, data, protected = false, data[1:], len(out)
		case c == d.escape && len(data) > 1:
			out, data = append(out, data[1]), data[2:]
		default:
			out, data = append(out, data[0]), data[1:]
		}
	}
	if d.trimSpace {
		return string(out[:protected]) + strings.TrimRight(string(out[protected:]), " "), data
	}
	return string(out), data
}

// scanCSV reads all the bodies of a load, joined end to end.
func (s *sink) scanCSV(data string) error {
	dialect := s.plan.Params.csv
	for skipped := range dialect.skipHeader {
		if data == "" {
			return status.Internal.Errorf("The parameter 'skip_header' is set to %d, but there are only %d rows in the csv file",
				dialect.skipHeader, skipped)
		}
		_, data, _ = strings.Cut(data, dialect.delimiter)
	}
	for data != "" {
		fields, line, rest := dialect.record(data)
		if data = rest; line == "" {
			continue
		}
		values, problem := s.plan.readCSVRow(fields, line)
		if problem != "" {
			s.filter(problem, line)
		} else if err := s.add(values, line); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) readCSVRow(texts []string, line string) (values []types.Value, problem string) {
	if len(texts) != len(p.fields) {
		return nil, fmt.Sprintf("Target column count: %d doesn't match source value column count: %d. "+
			"Column separator: '%s', Row delimiter: '%s'",
			len(p.fields), len(texts), printable(p.Params.csv.separator), printable(p.Params.csv.delimiter))
	}
	if !utf8.ValidString(line) {
		return nil, "Invalid UTF-8 row"
	}
	values = make([]types.Value, len(texts))
	for i, f := range p.fields {
		if !f.used || texts[i] == csvNull {
			continue
		}
		var ok bool
		if values[i], ok = f.typ.ReadText(texts[i]); !ok && p.Params.strict {
			return nil, fmt.Sprintf("The field (name = %s, pos = %d) is out of range. Type: %s, Value length: %d, Value: %s",
				f.name, i, strings.ToUpper(f.typ.String()), len(texts[i]), texts[i])
		}
	}
	return values, ""
}

func printable(delimiter string) string {
	var out strings.Builder
	for _, c := range []byte(delimiter) {
		switch {
		case c == '\n':
			out.WriteString(`\n`)
		case c == '\t':
			out.WriteString(`\t`)
		case c < ' ' || c > '~':
			fmt.Fprintf(&out, "0x%x", c)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}
