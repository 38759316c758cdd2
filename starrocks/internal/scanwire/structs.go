package scanwire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// fields is a Thrift struct to be written, by field id.
type fields map[int16]any

func (f fields) Write(ctx context.Context, p thrift.TProtocol) error {
	err := p.WriteStructBegin(ctx, "")
	for _, id := range slices.Sorted(maps.Keys(f)) {
		err = errors.Join(err, writeField(ctx, p, id, f[id]), p.WriteFieldEnd(ctx))
	}
	return errors.Join(err, p.WriteFieldStop(ctx), p.WriteStructEnd(ctx))
}

func (fields) Read(context.Context, thrift.TProtocol) error { return errors.ErrUnsupported }

func writeField(ctx context.Context, p thrift.TProtocol, id int16, value any) error {
	begin := func(t thrift.TType) error { return p.WriteFieldBegin(ctx, "", t, id) }
	switch value := value.(type) {
	case string:
		return errors.Join(begin(thrift.STRING), p.WriteString(ctx, value))
	case int16:
		return errors.Join(begin(thrift.I16), p.WriteI16(ctx, value))
	case int32:
		return errors.Join(begin(thrift.I32), p.WriteI32(ctx, value))
	case int64:
		return errors.Join(begin(thrift.I64), p.WriteI64(ctx, value))
	case fields:
		return errors.Join(begin(thrift.STRUCT), value.Write(ctx, p))
	case []int64:
		err := errors.Join(begin(thrift.LIST), p.WriteListBegin(ctx, thrift.I64, len(value)))
		for _, element := range value {
			err = errors.Join(err, p.WriteI64(ctx, element))
		}
		return errors.Join(err, p.WriteListEnd(ctx))
	case map[string]string:
		err := errors.Join(begin(thrift.MAP), p.WriteMapBegin(ctx, thrift.STRING, thrift.STRING, len(value)))
		for key, element := range value {
			err = errors.Join(err, p.WriteString(ctx, key), p.WriteString(ctx, element))
		}
		return errors.Join(err, p.WriteMapEnd(ctx))
	}
	return fmt.Errorf("no Thrift type for %T", value)
}

// targets is a Thrift struct to be read: where each field goes, by its id. Other fields are skipped.
type targets map[int16]any

func (targets) Write(context.Context, thrift.TProtocol) error { return errors.ErrUnsupported }

func (t targets) Read(ctx context.Context, p thrift.TProtocol) error {
	if _, err := p.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := p.ReadFieldBegin(ctx)
		if err != nil {
			return err
		} else if kind == thrift.STOP {
			return p.ReadStructEnd(ctx)
		} else if err := errors.Join(readField(ctx, p, kind, t[id]), p.ReadFieldEnd(ctx)); err != nil {
			return err
		}
	}
}

func readField(ctx context.Context, p thrift.TProtocol, kind thrift.TType, target any) (err error) {
	var want thrift.TType
	var read func()
	switch target := target.(type) {
	case *bool:
		want, read = thrift.BOOL, func() { *target, err = p.ReadBool(ctx) }
	case *int32:
		want, read = thrift.I32, func() { *target, err = p.ReadI32(ctx) }
	case *string:
		want, read = thrift.STRING, func() { *target, err = p.ReadString(ctx) }
	case *[]byte:
		want, read = thrift.STRING, func() { *target, err = readInto(ctx, p, *target) }
	case *[]string:
		want, read = thrift.LIST, func() { *target, err = readStrings(ctx, p) }
	case targets:
		want, read = thrift.STRUCT, func() { err = target.Read(ctx, p) }
	default:
		return thrift.SkipDefaultDepth(ctx, p, kind)
	}
	if kind != want {
		return fmt.Errorf("a field of the reply is a %s, not a %s", kind, want)
	}
	read()
	return err
}

func readStrings(ctx context.Context, p thrift.TProtocol) (list []string, err error) {
	kind, size, err := p.ReadListBegin(ctx)
	for ; size > 0 && err == nil; size-- {
		list = append(list, "")
		err = readField(ctx, p, kind, &list[len(list)-1])
	}
	return list, errors.Join(err, p.ReadListEnd(ctx))
}
