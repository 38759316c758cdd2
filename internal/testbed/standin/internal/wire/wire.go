// Package wire is the server's end of Thrift's unframed binary protocol, for structs that are read and written by field number.
package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Struct holds the fields that are set. A value is a bool, int16, int32, int64, string, Struct, []any or map[any]any.
// A reply may also hold []byte, and its lists must not be empty.
type Struct map[int16]any

// Field returns a field's value. One of another type counts as not set, as it does for generated code.
func Field[T any](s Struct, id int16) (value T, set bool) {
	value, set = s[id].(T)
	return value, set
}

// Call is a call of a method that takes one struct.
type Call struct {
	Method   string
	Params   Struct
	sequence int32
}

// Reader reads the calls of one connection.
type Reader struct {
	in *thrift.TBinaryProtocol
	// err is the first failure, after which every value is a zero.
	err error
}

// NewReader returns a reader of calls.
func NewReader(conn io.Reader) *Reader {
	return &Reader{in: thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(bufio.NewReader(conn)), nil)}
}

// Next reads a call. After an error the connection is of no more use.
func (r *Reader) Next(ctx context.Context) (Call, error) {
	method, kind, sequence, err := r.in.ReadMessageBegin(ctx)
	if r.err = err; err == nil && kind != thrift.CALL {
		r.err = errors.New("the message is no call")
	}
	arguments, _ := r.value(ctx, thrift.STRUCT, thrift.DEFAULT_RECURSION_DEPTH).(Struct)
	params, _ := Field[Struct](arguments, 1)
	return Call{method, params, sequence}, r.err
}

func (r *Reader) value(ctx context.Context, kind thrift.TType, depth int) (value any) {
	if depth == 0 {
		r.err = errors.New("the call is nested too deeply")
	}
	if r.err != nil {
		return nil
	}
	switch kind {
	case thrift.BOOL:
		value, r.err = r.in.ReadBool(ctx)
	case thrift.I16:
		value, r.err = r.in.ReadI16(ctx)
	case thrift.I32:
		value, r.err = r.in.ReadI32(ctx)
	case thrift.I64:
		value, r.err = r.in.ReadI64(ctx)
	case thrift.STRING:
		value, r.err = r.in.ReadString(ctx)
	case thrift.STRUCT:
		return r.fields(ctx, depth-1)
	case thrift.LIST:
		element, size, err := r.in.ReadListBegin(ctx)
		var items []any
		for r.err = err; r.err == nil && size > 0; size-- {
			items = append(items, r.value(ctx, element, depth-1))
		}
		return items
	case thrift.MAP:
		_, item, size, err := r.in.ReadMapBegin(ctx)
		entries := map[any]any{}
		// The only map of the service has text for keys, and generated code does not look at what is announced.
		for r.err = err; r.err == nil && size > 0; size-- {
			key := r.value(ctx, thrift.STRING, depth-1)
			entries[key] = r.value(ctx, item, depth-1)
		}
		return entries
	default:
		r.err = r.in.Skip(ctx, kind)
	}
	return value
}

func (r *Reader) fields(ctx context.Context, depth int) Struct {
	fields := Struct{}
	for r.err == nil {
		_, kind, id, err := r.in.ReadFieldBegin(ctx)
		if r.err = err; kind == thrift.STOP {
			break
		}
		fields[id] = r.value(ctx, kind, depth)
	}
	return fields
}

// Reply returns the message that answers a call. Without a result, it says that there is no such method.
func (c Call) Reply(ctx context.Context, result Struct) ([]byte, error) {
	buffer := thrift.NewTMemoryBuffer()
	for _, value := range result {
		// Room for a batch and what surrounds it spares a second copy.
		if batch, ok := value.([]byte); ok {
			buffer.Grow(len(batch) + 256)
		}
	}
	out := thrift.NewTBinaryProtocolConf(buffer, nil)
	kind, body := thrift.REPLY, Struct{0: result}
	if result == nil {
		kind, body = thrift.EXCEPTION, Struct{1: "Invalid method name: '" + c.Method + "'", 2: int32(thrift.UNKNOWN_METHOD)}
	}
	err := errors.Join(out.WriteMessageBegin(ctx, c.Method, kind, c.sequence), write(ctx, out, body))
	return buffer.Bytes(), err
}

func kindOf(value any) thrift.TType {
	switch value.(type) {
	case bool:
		return thrift.BOOL
	case int32:
		return thrift.I32
	case Struct:
		return thrift.STRUCT
	case []any:
		return thrift.LIST
	}
	return thrift.STRING
}

func write(ctx context.Context, out *thrift.TBinaryProtocol, value any) (err error) {
	switch value := value.(type) {
	case bool:
		return out.WriteBool(ctx, value)
	case int32:
		return out.WriteI32(ctx, value)
	case []byte:
		return out.WriteBinary(ctx, value)
	case Struct:
		for _, id := range slices.Sorted(maps.Keys(value)) {
			err = errors.Join(err, out.WriteFieldBegin(ctx, "", kindOf(value[id]), id), write(ctx, out, value[id]))
		}
		return errors.Join(err, out.WriteFieldStop(ctx))
	case []any:
		err = out.WriteListBegin(ctx, kindOf(value[0]), len(value))
		for _, item := range value {
			err = errors.Join(err, write(ctx, out, item))
		}
		return err
	}
	return out.WriteString(ctx, value.(string))
}
