package gluestandin

import (
	"strings"
	"unicode/utf16"
)

// Table is a stored table.
type Table struct {
	TableInput
	DatabaseName string
	VersionID    string `json:"VersionId"`
}

// TableInput is what a client sets of a table.
type TableInput struct {
	Name, TableType    string
	Description, Owner string `json:",omitempty"`
	Parameters         map[string]string
	StorageDescriptor  struct {
		Location            string
		AdditionalLocations []string `json:",omitempty"`
		Columns             []Column
	}
}

// Column is one of a table's.
type Column struct {
	Name, Type string
	Comment    string `json:",omitempty"`
	Parameters map[string]string
}

// normalize checks the limits, and folds names to lower case as Glue does.
func (t *TableInput) normalize() *refusal {
	if t == nil || !isLine(t.Name, 1, 255) || !isLine(t.TableType, 0, 255) || !areParameters(t.Parameters) {
		return refuse("Validation", "TableInput failed to satisfy a constraint.")
	}
	t.Name = strings.ToLower(t.Name)
	for i, column := range t.StorageDescriptor.Columns {
		if !isLine(column.Name, 1, 255) || !isLine(column.Type, 0, 131072) || !isLine(column.Comment, 0, 255) || !areParameters(column.Parameters) {
			return refuse("Validation", "Value at 'table.storageDescriptor.columns.%d.member' failed to satisfy a constraint.", i+1)
		}
		t.StorageDescriptor.Columns[i].Name = strings.ToLower(column.Name)
	}
	return nil
}

func areParameters(parameters map[string]string) bool {
	for name, value := range parameters {
		if !isLine(name, 1, 255) || len(value) > 512000 {
			return false
		}
	}
	return true
}

// isLine is the reference's single-line string pattern, with limits of length.
func isLine(text string, least, most int) bool {
	length := len(utf16.Encode([]rune(text)))
	return length >= least && length <= most && !strings.ContainsFunc(text, func(r rune) bool {
		return r < 0x20 && r != '\t' || r == 0xFFFE || r == 0xFFFF
	})
}
