package contract

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// Struct is a Thrift struct by field number. A call takes int16, int32, int64, string, []int64 and map[string]string.
// A reply holds bool, int32, string, Struct and []any.
type Struct map[int16]any

// Backend is a connection to a BE's Thrift port.
type Backend struct {
	conn     net.Conn
	protocol *thrift.TBinaryProtocol
	sequence int32
	t        testing.TB
}

// Dial connects to a BE until the test ends.
func (d *Database) Dial(address string) *Backend {
	d.t.Helper()
	conn, err := new(net.Dialer).DialContext(d.t.Context(), "tcp", address)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = conn.Close() })
	return &Backend{conn: conn, protocol: thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil), t: d.t}
}

// Result is what a method returned. Its first field is a status.
type Result struct {
	Struct Struct
	t      testing.TB
}

// Status returns the code and the messages.
func (r Result) Status() (code int32, messages string) {
	status := r.Struct[1].(Struct)
	return status[1].(int32), fmt.Sprint(status[2])
}

// Want checks the status code, and a fragment of its messages.
func (r Result) Want(code int32, fragment string) Result {
	r.t.Helper()
	if got, messages := r.Status(); got != code || !strings.Contains(messages, fragment) {
		r.t.Fatalf("got status %d %s, want %d with %q", got, messages, code, fragment)
	}
	return r
}

// Call is Try for a call that must be answered.
func (b *Backend) Call(method string, params Struct) Result {
	b.t.Helper()
	result, err := b.Try(method, params)
	if err != nil {
		b.t.Fatalf("%s: %v", method, err)
	}
	return result
}

// Try calls a method that takes one struct.
func (b *Backend) Try(method string, params Struct) (Result, error) {
	ctx, p := context.Background(), b.protocol
	b.sequence++
	err := errors.Join(b.conn.SetDeadline(time.Now().Add(time.Minute)),
		p.WriteMessageBegin(ctx, method, thrift.CALL, b.sequence), b.write(ctx, Struct{1: params}), p.Flush(ctx))
	if err != nil {
		return Result{}, err
	}
	name, kind, sequence, err := p.ReadMessageBegin(ctx)
	if err != nil {
		return Result{}, err
	}
	body, err := b.read(ctx, thrift.STRUCT)
	if err != nil {
		return Result{}, err
	}
	result, ok := body.(Struct)[0].(Struct)
	if !ok || name != method || kind != thrift.REPLY || sequence != b.sequence {
		return Result{}, fmt.Errorf("message %d of kind %d for %s: %v", sequence, kind, name, body)
	}
	return Result{result, b.t}, nil
}

func (b *Backend) write(ctx context.Context, fields Struct) (err error) {
	p := b.protocol
	for id, value := range fields {
		begin := func(kind thrift.TType) error { return errors.Join(err, p.WriteFieldBegin(ctx, "", kind, id)) }
		switch value := value.(type) {
		case int16:
			err = errors.Join(begin(thrift.I16), p.WriteI16(ctx, value))
		case int32:
			err = errors.Join(begin(thrift.I32), p.WriteI32(ctx, value))
		case int64:
			err = errors.Join(begin(thrift.I64), p.WriteI64(ctx, value))
		case string:
			err = errors.Join(begin(thrift.STRING), p.WriteString(ctx, value))
		case Struct:
			err = errors.Join(begin(thrift.STRUCT), b.write(ctx, value))
		case []int64:
			err = errors.Join(begin(thrift.LIST), p.WriteListBegin(ctx, thrift.I64, len(value)))
			for _, item := range value {
				err = errors.Join(err, p.WriteI64(ctx, item))
			}
		case map[string]string:
			err = errors.Join(begin(thrift.MAP), p.WriteMapBegin(ctx, thrift.STRING, thrift.STRING, len(value)))
			for key, item := range value {
				err = errors.Join(err, p.WriteString(ctx, key), p.WriteString(ctx, item))
			}
		default:
			return fmt.Errorf("field %d: cannot send a %T", id, value)
		}
	}
	return errors.Join(err, p.WriteFieldStop(ctx))
}

func (b *Backend) read(ctx context.Context, kind thrift.TType) (any, error) {
	p := b.protocol
	switch kind {
	case thrift.BOOL:
		return p.ReadBool(ctx)
	case thrift.I32:
		return p.ReadI32(ctx)
	case thrift.STRING:
		return p.ReadString(ctx)
	case thrift.LIST:
		element, size, err := p.ReadListBegin(ctx)
		items := make([]any, size)
		for i := 0; i < size && err == nil; i++ {
			items[i], err = b.read(ctx, element)
		}
		return items, err
	case thrift.STRUCT:
		for fields := (Struct{}); ; {
			_, kind, id, err := p.ReadFieldBegin(ctx)
			if err != nil || kind == thrift.STOP {
				return fields, err
			}
			if fields[id], err = b.read(ctx, kind); err != nil {
				return nil, err
			}
		}
	}
	return nil, p.Skip(ctx, kind)
}
