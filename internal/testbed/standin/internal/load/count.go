package load

import (
	"bytes"
	"io"
)

// rowCounter counts the rows of a stream cheaply, trusting it to be well formed.
type rowCounter interface {
	io.Writer
	rows() int64
}

func newRowCounter(params Params) rowCounter {
	if !params.JSON {
		return &csvCounter{delimiter: []byte(params.csv.delimiter)}
	}
	if params.stripOuterArray {
		return &jsonCounter{rowDepth: 1}
	}
	return &jsonCounter{}
}

// csvCounter counts row delimiters, enclosed or not.
type csvCounter struct {
	delimiter []byte
	// tail ends the unfinished row, and may be the start of a delimiter.
	tail  []byte
	count int64
}

func (c *csvCounter) Write(chunk []byte) (int, error) {
	data := chunk
	if len(c.delimiter) > 1 {
		data = append(c.tail, chunk...)
	}
	c.count += int64(bytes.Count(data, c.delimiter))
	if last := bytes.LastIndex(data, c.delimiter); last >= 0 {
		data = data[last+len(c.delimiter):]
	}
	if len(chunk) > 0 {
		c.tail = bytes.Clone(data[max(0, len(data)-len(c.delimiter)):])
	}
	return len(chunk), nil
}

func (c *csvCounter) rows() int64 { return c.count + int64(min(1, len(c.tail))) }

// jsonCounter counts the objects that open at the depth of rows.
type jsonCounter struct {
	rowDepth, depth int
	quoted, escaped bool
	count           int64
}

func (c *jsonCounter) Write(chunk []byte) (int, error) {
	for _, b := range chunk {
		switch {
		case c.escaped:
			c.escaped = false
		case b == '"':
			c.quoted = !c.quoted
		case c.quoted:
			c.escaped = b == '\\'
		case b == '{' || b == '[':
			if c.depth == c.rowDepth {
				c.count++
			}
			c.depth++
		case b == '}' || b == ']':
			c.depth--
		}
	}
	return len(chunk), nil
}

func (c *jsonCounter) rows() int64 { return c.count }
