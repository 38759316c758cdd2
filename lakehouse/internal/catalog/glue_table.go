package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

const (
	tableTypeParameter        = "table_type"
	metadataLocationParameter = "metadata_location"
	// Glue's limits, in UTF-16 code units.
	maxGlueName, maxGlueType = 255, 131072
)

func isIceberg(t *types.Table) bool {
	return strings.EqualFold(t.Parameters[tableTypeParameter], "iceberg") && t.Parameters[metadataLocationParameter] != ""
}

// glueTable describes a table as Iceberg's Java catalog does. An update replaces all of a
// table, so what people have added to the current one is carried over.
func glueTable(name string, current *types.Table, file string, metadata table.Metadata) *types.TableInput {
	parameters := map[string]string{}
	maps.Copy(parameters, current.Parameters)
	if previous := parameters[metadataLocationParameter]; previous != "" {
		parameters["previous_metadata_location"] = previous
	}
	parameters[tableTypeParameter], parameters[metadataLocationParameter] = "ICEBERG", file
	comments := map[string]string{}
	if current.StorageDescriptor != nil {
		for _, column := range current.StorageDescriptor.Columns {
			comments[strings.ToLower(aws.ToString(column.Name))] = aws.ToString(column.Comment)
		}
	}
	return &types.TableInput{
		Name: &name, TableType: new("EXTERNAL_TABLE"), Parameters: parameters, Description: current.Description, Owner: current.Owner,
		StorageDescriptor: &types.StorageDescriptor{Location: new(metadata.Location()), Columns: glueColumns(metadata, comments)},
	}
}

// glueColumns lists the current columns, and then those of older schemas. Engines read the schema from
// the metadata file, so what Glue would refuse is left out, and does not stop a commit.
func glueColumns(metadata table.Metadata, comments map[string]string) (columns []types.Column) {
	listed := map[string]bool{}
	for i, schema := range slices.Concat([]*iceberg.Schema{metadata.CurrentSchema()}, metadata.Schemas()) {
		for _, field := range schema.Fields() {
			folded := strings.ToLower(field.Name)
			if listed[folded] || field.Name == "" || !fitsGlue(field.Name, maxGlueName) {
				continue
			}
			listed[folded] = true
			column := types.Column{Name: &field.Name, Parameters: map[string]string{
				"iceberg.field.id":       strconv.Itoa(field.ID),
				"iceberg.field.optional": strconv.FormatBool(!field.Required),
				"iceberg.field.current":  strconv.FormatBool(i == 0),
			}}
			if column.Type = new(hiveType(field.Type)); !fitsGlue(*column.Type, maxGlueType) {
				column.Type = new("string")
			}
			if comment := cmp.Or(field.Doc, comments[folded]); comment != "" && fitsGlue(comment, maxGlueName) {
				column.Comment = &comment
			}
			columns = append(columns, column)
		}
	}
	return columns
}

// fitsGlue reports whether text is one line within a limit.
func fitsGlue(text string, limit int) bool {
	for _, r := range text {
		if limit -= utf16.RuneLen(r); limit < 0 || r < ' ' && r != '\t' || r == 0xFFFE || r == 0xFFFF {
			return false
		}
	}
	return true
}

func hiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimeType, iceberg.UUIDType:
		return "string"
	case iceberg.TimestampTzType:
		return "timestamp"
	case iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var fields []string
		for _, field := range t.FieldList {
			fields = append(fields, field.Name+":"+hiveType(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return t.String()
}
