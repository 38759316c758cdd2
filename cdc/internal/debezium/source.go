package debezium

import (
	"bytes"
	"strconv"

	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// source holds the parts of the source block that name the table and the place in the log.
type source struct {
	assemble.Name
	given, isCollection bool
	millis              int64
	// connector, snapshot and sequence are tokens.
	connector, snapshot, sequence []byte
	// MySQL has file, offset and row; Postgres sequence and offset; Oracle commit and offset; MongoDB row.
	file, commit, offset, row []byte
}

func (src *source) scan(s *jsonscan.Scanner, stencil *jsonscan.Stencil[member]) {
	src.given = true
	for _, found := range stencil.Read(s) {
		switch member, token := found.Meaning, found.Token; member {
		case connectorMember:
			src.connector = token
		case snapshotMember:
			src.snapshot = token
		case sequenceMember:
			src.sequence = token
		case databaseMember:
			src.Database = jsonscan.Scalar(token)
		case schemaMember:
			src.Schema = jsonscan.Scalar(token)
		case tableMember, collectionMember:
			src.Table, src.isCollection = jsonscan.Scalar(token), member == collectionMember
		case fileMember:
			src.file = jsonscan.Scalar(token)
		case commitMember:
			src.commit = jsonscan.Scalar(token)
		case offsetMember:
			src.offset = jsonscan.Scalar(token)
		case rowMember:
			src.row = jsonscan.Scalar(token)
		case millisMember:
			src.millis, _ = jsonvalue.SmallInteger(token) // 0 stands for unknown
		}
	}
}

func (src *source) isMongoDB() bool { return src.isCollection }

func (src *source) traits() assemble.Traits {
	const all = assemble.KeyInMessage
	switch string(src.connector) {
	case `"mysql"`, `"mariadb"`:
		return all | assemble.ConnectValues | assemble.WrapsUnsigned
	case `"postgresql"`:
		return all | assemble.ConnectValues | assemble.Placeholders | assemble.InventsOldRows
	case "": // as Flink writes, or with the source block cut down
		if len(src.offset) > 0 && len(src.file) == 0 {
			return all | assemble.Placeholders | assemble.InventsOldRows
		}
		return all | assemble.Placeholders
	}
	return all | assemble.ConnectValues | assemble.Placeholders
}

// isSnapshot also holds for the snapshots of old versions, whose `op` is c.
func (src *source) isSnapshot() bool {
	return len(src.snapshot) > 0 && src.snapshot[0] != 'n' && string(src.snapshot) != `"false"` && string(src.snapshot) != `false`
}

// sequenceStart begins Postgres' sequence, a string that holds ["LSN of the last commit","LSN"], if it has the first.
const sequenceStart = `"[\"`

// isOrdered is false for a bare LSN, and for Oracle, whose transactions may share a commit SCN.
func (src *source) isOrdered() bool {
	return len(src.file) > 0 || src.isCollection || bytes.HasPrefix(src.sequence, []byte(sequenceStart))
}

// appendPosition puts the commit before the change, since transactions interleave in the logs of
// Postgres and Oracle, and are sent in the order of their commits.
func (src *source) appendPosition(dst []byte) []byte {
	switch {
	case len(src.file) > 0:
		dst = append(append(append(dst, src.file...), ':'), src.offset...)
		return append(append(dst, ':'), src.row...)
	case src.isCollection:
		return append(append(strconv.AppendInt(dst, src.millis/1000, 10), ':'), src.row...)
	case len(src.commit) > 0:
		dst = append(append(dst, src.commit...), ':')
	default:
		if rest, ok := bytes.CutPrefix(src.sequence, []byte(sequenceStart)); ok && len(src.offset) > 0 {
			dst = append(append(dst, rest[:max(0, bytes.IndexByte(rest, '\\'))]...), ':')
		}
	}
	return append(dst, src.offset...)
}
