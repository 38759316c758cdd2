// Package load turns the headers and bodies of a Stream Load into a write, as the FE's planner and the BE's
// scanners do: Params, then a Plan against a schema, then an Intake that takes bodies and yields an Outcome.
package load

import (
	"cmp"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
)

// Params is what the headers of a load ask for. Every load of a transaction must have equal Params.
type Params struct {
	JSON bool

	compression    string
	columns        string
	strict         bool
	maxFilterRatio float64
	zone           string
	partial        bool
	columnMode     bool
	mergeCondition string

	jsonPaths       string
	stripOuterArray bool
	debezium        bool

	csv csvDialect
}

var (
	unmodelledHeaders = []string{"where", "partitions", "temporary_partitions", "negative", "json_root", "channel_id"}
	compressedFormats = map[string]string{
		"gzip": "gzip", "bzip2": "bzip2", "lz4": "lz4_frame", "deflate": "deflate", "zstd": "zstd",
	}
)

// ParseParams reads the headers. The transaction API is fussier about the case of partial_update.
func ParseParams(h http.Header, transactional bool) (Params, error) {
	p := Params{
		columns:         h.Get("columns"),
		zone:            cmp.Or(h.Get("timezone"), "Asia/Shanghai"),
		partial:         h.Get("partial_update") == "true" || !transactional && IsTrue(h, "partial_update"),
		columnMode:      h.Get("partial_update_mode") == "column",
		mergeCondition:  h.Get("merge_condition"),
		jsonPaths:       h.Get("jsonpaths"),
		stripOuterArray: IsTrue(h, "strip_outer_array"),
		strict:          IsTrue(h, "strict_mode"),
	}
	for _, name := range unmodelledHeaders {
		if h.Get(name) != "" {
			return p, status.NotModelled("the header %s", name)
		}
	}
	if mode := h.Get("strict_mode"); mode != "" && !p.strict && !strings.EqualFold(mode, "false") {
		return p, status.InvalidArgument.Errorf("Invalid strict mode format. Must be bool type")
	}
	// The BE reads the ratio with strtod, for which nonsense is zero.
	p.maxFilterRatio, _ = strconv.ParseFloat(h.Get("max_filter_ratio"), 64)
	if err := p.parseFormat(h); err != nil {
		return p, err
	}
	var err error
	p.csv, err = parseDialect(h)
	return p, err
}

// IsTrue reports whether a header says true, in any case.
func IsTrue(h http.Header, name string) bool { return strings.EqualFold(h.Get(name), "true") }

func (p *Params) parseFormat(h http.Header) error {
	format := strings.ToLower(cmp.Or(h.Get("format"), "csv"))
	p.JSON, p.compression = format == "json", compressedFormats[format]
	if !p.JSON && p.compression == "" && format != "csv" {
		return status.Internal.Errorf("unknown data format, format=%s", h.Get("format"))
	}
	compression, encoding := h.Get("compression"), h.Get("Content-Encoding")
	if compression != "" && encoding != "" {
		return status.Internal.Errorf("Only one of http header content-encoding and compression can be set")
	}
	if named := strings.ToLower(cmp.Or(compression, encoding)); p.JSON && named != "" {
		if !slices.Contains([]string{"gzip", "bzip2", "lz4_frame", "zstd"}, named) {
			return status.NotImplemented.Errorf("Unsupported compression algorithm: %s", named)
		}
		p.compression = named
	}
	envelope := strings.ToLower(h.Get("envelope"))
	p.debezium = envelope == "debezium"
	if envelope != "" && envelope != "none" && (!p.debezium || !p.JSON) {
		return status.InvalidArgument.Errorf("Unsupported envelope %s for format %s", envelope, format)
	}
	return nil
}

func parseDialect(h http.Header) (dialect csvDialect, err error) {
	if dialect.separator, err = parseDelimiter(cmp.Or(h.Get("column_separator"), "\t")); err != nil {
		return dialect, err
	}
	if dialect.delimiter, err = parseDelimiter(cmp.Or(h.Get("row_delimiter"), "\n")); err != nil {
		return dialect, err
	}
	if dialect.skipHeader, err = strconv.Atoi(cmp.Or(h.Get("skip_header"), "0")); err != nil || dialect.skipHeader < 0 {
		return dialect, status.InvalidArgument.Errorf("skip_header must be equal or greater than 0")
	}
	dialect.enclose, dialect.escape = firstByte(h.Get("enclose")), firstByte(h.Get("escape"))
	dialect.trimSpace = IsTrue(h, "trim_space")
	return dialect, nil
}

func firstByte(text string) string { return text[:min(1, len(text))] }

// parseDelimiter takes text as it is, unless it starts with \x or 0x. So `\n` is a backslash and a letter.
func parseDelimiter(header string) (string, error) {
	delimiter := header
	if lower := strings.ToLower(header); strings.HasPrefix(lower, `\x`) || strings.HasPrefix(lower, "0x") {
		decoded, err := hex.DecodeString(lower[2:])
		if err != nil || len(decoded) == 0 {
			return "", status.Refuse("Invalid delimiter '%s': invalid hex format", header)
		}
		delimiter = string(decoded)
	}
	if len(delimiter) > 50 {
		return "", status.Refuse("Invalid delimiter '%s': the length should be between 1 and 50 bytes", header)
	}
	return delimiter, nil
}
