package shop

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"strconv"
	"time"
)

// commit places a change in the source database's log.
type commit struct {
	time             time.Time
	txID             int64
	previousLSN, lsn int64
}

// connectorLag lies between a commit and Debezium's reading of it.
const connectorLag = 12 * time.Millisecond

// encoder writes events by appending, since a benchmark needs millions of them.
type encoder struct {
	embedSchema bool
	scratch     []byte
}

// encode follows the fields and their order in Debezium 1.9, the version that
// Pulsar IO bundles.
func (e *encoder) encode(op Op, before, after *Order, at commit) []byte {
	b := e.scratch[:0]
	if e.embedSchema {
		b = append(b, `{"schema":`+envelopeSchema+`,"payload":`...)
	}
	b = e.appendRow(append(b, `{"before":`...), before)
	b = e.appendRow(append(b, `,"after":`...), after)
	b = appendInt(b, `,"source":{"version":"1.9.7.Final","connector":"postgresql","name":"shop","ts_ms":`, at.time.UnixMilli())
	b = appendInt(b, `,"snapshot":"false","db":"shop","sequence":"[\"`, at.previousLSN)
	b = appendInt(b, `\",\"`, at.lsn)
	b = appendInt(b, `\"]","schema":"public","table":"orders","txId":`, at.txID)
	b = appendInt(b, `,"lsn":`, at.lsn)
	b = append(append(b, `,"xmin":null},"op":"`...), byte(op))
	b = appendInt(b, `","ts_ms":`, at.time.Add(connectorLag).UnixMilli())
	b = append(b, `,"transaction":null}`...)
	if e.embedSchema {
		b = append(b, '}')
	}
	e.scratch = b
	return bytes.Clone(b)
}

func (e *encoder) appendRow(b []byte, o *Order) []byte {
	if o == nil {
		return append(b, "null"...)
	}
	b = appendInt(b, `{"id":`, o.ID)
	b = appendInt(b, `,"customer_id":`, int64(o.CustomerID))
	b = appendString(b, `,"product":`, &o.Product)
	b = appendInt(b, `,"quantity":`, int64(o.Quantity))
	b = e.appendTotal(append(b, `,"total":"`...), o.TotalCents)
	b = strconv.AppendFloat(append(b, `","weight_kg":`...), o.WeightKG, 'f', -1, 64)
	b = strconv.AppendBool(append(b, `,"gift":`...), o.Gift)
	b = appendString(b, `,"status":`, &o.Status)
	b = appendInt(b, `,"deliver_on":`, o.DeliverOn.Unix()/int64(day/time.Second))
	b = o.PlacedAt.AppendFormat(append(b, `,"placed_at":"`...), time.RFC3339Nano)
	b = appendString(b, `","note":`, o.Note)
	b = appendInt(b, `,"revision":`, int64(o.Revision))
	return append(b, '}')
}

// appendTotal takes a positive amount.
func (e *encoder) appendTotal(b []byte, cents int64) []byte {
	if !e.embedSchema {
		return append(strconv.AppendInt(b, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
	}
	var unscaled [8]byte
	binary.BigEndian.PutUint64(unscaled[:], uint64(cents))
	sizeWithSignBit := bits.Len64(uint64(cents))/8 + 1
	return base64.StdEncoding.AppendEncode(b, unscaled[len(unscaled)-sizeWithSignBit:])
}

func appendInt(b []byte, prefix string, value int64) []byte {
	return strconv.AppendInt(append(b, prefix...), value, 10)
}

// appendString escapes only the special characters that the shop's texts hold.
func appendString(b []byte, prefix string, text *string) []byte {
	b = append(b, prefix...)
	if text == nil {
		return append(b, "null"...)
	}
	b = append(b, '"')
	for _, c := range []byte(*text) {
		switch c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\n':
			b = append(b, '\\', 'n')
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}
