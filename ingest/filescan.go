package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// maxMessageBytes is the longest message in a file.
const maxMessageBytes = 64 << 20

// scan moves to a file's next message, whose position is its last line.
func (r *fileReader) scan() (found bool, err error) {
	at, gather := &r.message.Position, r.gatherJSON
	if r.blocks != nil {
		return r.scanBlock()
	} else if r.spread = r.spread[:0]; r.Framing.Split != nil {
		gather = r.gatherFramed
	} else if r.CSV {
		gather = r.gatherCSV
		if at.Proof != 0 && r.message.Properties == nil {
			r.message.Properties = map[string]string{cdc.FirstRecordProperty: string(r.message.Value)}
		}
	}
	found, unfinished := gather()
	blame := func(line int64, format string, args ...any) error {
		return &cdc.MessageError{Partition: r.message.Partition, Position: cdc.Position{Entry: line}, Err: fmt.Errorf(format, args...)}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong), len(r.spread) > maxMessageBytes:
		return false, blame(at.Entry+1, "the message is longer than %d MiB", maxMessageBytes>>20)
	case err != nil: // what was found may be the start of a line that was cut short
		return false, fault.Setupf("file %s: %w", r.message.Partition.Name, err)
	case found:
		r.extendProof()
		return true, nil
	case unfinished != "":
		return false, blame(at.Entry, "the file ends within %s", unfinished)
	}
	return false, nil
}

// extendProof leaves out a line break at the message's end, which a file's last line gets when more are added.
func (r *fileReader) extendProof() {
	at, value := &r.message.Position, r.message.Value
	if r.Framing.Split != nil {
		value = bytes.TrimRight(value, "\r\n")
	}
	at.Proof = 1<<32 | int64(crc32.Update(uint32(at.Proof), crc32.IEEETable, value))
}

// scanBlock counts an Avro file's blocks as its lines.
func (r *fileReader) scanBlock() (found bool, err error) {
	if r.message.Value, err = r.blocks.next(); err != nil {
		return false, fault.Setupf("file %s, block %d: %w", r.message.Partition.Name, r.message.Position.Entry+1, err)
	} else if r.message.Value == nil {
		return false, nil
	}
	r.message.Position.Entry++
	r.extendProof()
	return true, nil
}

// gatherFramed takes what the format's own function has found.
func (r *fileReader) gatherFramed() (found bool, unfinished string) {
	if found = r.nextLine(); found {
		r.message.Value = r.lines.Bytes()
		r.message.Position.Entry += int64(bytes.Count(bytes.TrimSuffix(r.message.Value, []byte("\n")), []byte("\n")))
	}
	return found, ""
}

func (r *fileReader) nextLine() bool {
	more := len(r.spread) <= maxMessageBytes && r.lines.Scan()
	if more {
		r.message.Position.Entry++
	}
	return more
}

// gatherJSON takes a line that is not blank, or an object or array that a pretty-printer has spread from
// a lone bracket to the next closing one at the same indentation.
func (r *fileReader) gatherJSON() (found bool, unfinished string) {
	var closing []byte
	for !found && r.nextLine() {
		line := r.lines.Bytes()
		text := bytes.TrimSpace(line)
		switch r.message.Value = text; {
		case closing != nil:
			r.spread = append(append(r.spread, '\n'), text...)
			r.message.Value, found = r.spread, bytes.HasPrefix(line, closing)
		case string(text) == "{", string(text) == "[":
			indentation := line[:bytes.IndexByte(line, text[0])]
			r.spread, closing = append(r.spread, text...), append(bytes.Clone(indentation), map[byte]byte{'{': '}', '[': ']'}[text[0]])
			unfinished = "an object or array; its closing bracket must be indented like its opening one"
		default:
			found = len(text) > 0
		}
	}
	return found, unfinished
}

// gatherCSV takes a line that is not blank, and the lines that its quoted fields run into.
func (r *fileReader) gatherCSV() (found bool, unfinished string) {
	for quotes := 0; r.nextLine(); r.spread = append(r.spread, '\n') {
		line := r.lines.Bytes()
		for quotes == 0 && len(bytes.Trim(line, " ")) == 0 {
			if !r.nextLine() {
				return false, ""
			}
			line = r.lines.Bytes()
		}
		r.spread = append(r.spread, line...)
		if quotes += bytes.Count(line, []byte(`"`)); quotes%2 == 0 {
			r.message.Value = r.spread
			return true, ""
		} else if unfinished == "" {
			unfinished = fmt.Sprint("the quotes that open on line ", r.message.Position.Entry, "; in a quoted field, write a quote twice")
		}
	}
	return false, unfinished
}
