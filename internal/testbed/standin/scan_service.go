package standin

import (
	"cmp"
	"context"
	"net"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
	"sidereal/internal/testbed/standin/internal/wire"
)

// scanBE is a BE as a scan sees it.
type scanBE struct {
	number int
	// advertised is the service itself, unless Options.AdvertiseElsewhere is set.
	service, advertised *node
	// scanners holds the open contexts by id. A restart replaces the map.
	scanners map[string]*scanner
}

func (s *Server) newScanBE(number int) *scanBE {
	be := &scanBE{number: number, scanners: map[string]*scanner{}}
	be.service = newTCPNode(func(conn net.Conn) { s.serveScans(be, conn) })
	if be.advertised = be.service; s.options.AdvertiseElsewhere {
		be.advertised = newTCPNode(func(net.Conn) {})
	}
	return be
}

// scanConn is a connection to a BE. It keeps the contexts that the BE had when it was made, so that a call which a
// hook holds across a restart leaves no trace.
type scanConn struct {
	server   *Server
	be       int
	scanners map[string]*scanner
}

// serveScans hangs up on a call that it cannot read, as Thrift's server does.
func (s *Server) serveScans(be *scanBE, conn net.Conn) {
	c := locked(s, func() scanConn { return scanConn{s, be.number, be.scanners} })
	ctx, calls := context.Background(), wire.NewReader(conn)
	for {
		request, err := calls.Next(ctx)
		if err != nil {
			return
		}
		result, verdict := c.dispatch(request)
		message, err := request.Reply(ctx, result)
		if err != nil || verdict.Drop {
			return
		}
		if _, err := (&halvingConn{conn, verdict.Halve}).Write(message); err != nil {
			return
		}
	}
}

// dispatch returns no result for an unknown method.
func (c scanConn) dispatch(request wire.Call) (result wire.Struct, verdict Action) {
	call := Call{Op: Op(request.Method), BE: c.be}
	id, _ := wire.Field[string](request.Params, 1)
	var act func(scripted error) (wire.Struct, error)
	switch call.Op {
	case OpOpenScanner:
		scan, opaque, complete := readOpenParams(request.Params)
		if !complete {
			return nil, Action{Drop: true}
		}
		call.Database, call.Table, call.Tablets = scan.Database, scan.Table, scan.Tablets
		act = func(scripted error) (wire.Struct, error) { return c.open(scan, opaque, scripted) }
	case OpGetNext:
		c.describe(id, &call)
		call.Offset, _ = wire.Field[int64](request.Params, 2)
		act = func(scripted error) (wire.Struct, error) { return c.next(id, call.Offset, scripted) }
	case OpCloseScanner:
		c.describe(id, &call)
		act = func(scripted error) (wire.Struct, error) { return wire.Struct{}, c.close(id, scripted) }
	default:
		return nil, Action{}
	}
	verdict = c.server.intercept(call, func(scripted error) {
		var err error
		result, err = act(scripted)
		result[1] = thriftStatus(err)
	})
	return result, verdict
}

func (c scanConn) describe(id string, call *Call) {
	if open := locked(c.server, func() *scanner { return c.scanners[id] }); open != nil {
		call.Database, call.Table, call.Tablets = open.scan.Database, open.scan.Table, open.scan.Tablets
	}
}

// readOpenParams reads a TScanOpenParams. The user, the password and the limit mean nothing to a BE.
func readOpenParams(params wire.Struct) (scan *Scan, opaque string, complete bool) {
	scan = &Scan{KeepAliveMinutes: 5}
	ids, complete := wire.Field[[]any](params, 4)
	for _, id := range ids {
		tablet, isID := id.(int64)
		scan.Tablets, complete = append(scan.Tablets, tablet), complete && isID
	}
	for field, target := range map[int16]*string{1: new(string), 2: &scan.Database, 3: &scan.Table, 5: &opaque} {
		var set bool
		*target, set = wire.Field[string](params, field)
		complete = complete && set
	}
	batchSize, _ := wire.Field[int32](params, 6)
	timeout, _ := wire.Field[int32](params, 12)
	scan.BatchSize, scan.QueryTimeout = int(batchSize), int(timeout)
	scan.MemLimit, _ = wire.Field[int64](params, 13)
	if minutes, set := wire.Field[int16](params, 11); set {
		scan.KeepAliveMinutes = int(minutes)
	}
	if properties, set := wire.Field[map[any]any](params, 7); set {
		scan.Properties = map[string]string{}
		for name, value := range properties {
			scan.Properties[name.(string)], _ = value.(string)
		}
	}
	return scan, opaque, complete
}

var thriftCodes = map[status.Code]int{status.Timeout: 8, status.NotFound: 31, status.InvalidArgument: 33, status.VersionMerged: 45}

func thriftStatus(err error) wire.Struct {
	if err == nil {
		return wire.Struct{1: int32(0)}
	}
	const internalError = 6
	refusal := status.Of(err)
	return wire.Struct{1: int32(cmp.Or(refusal.Number, thriftCodes[refusal.Code], internalError)), 2: []any{refusal.Message}}
}

// primitiveTypes is TPrimitiveType. Nested types have its zero, INVALID_TYPE.
var primitiveTypes = map[types.Kind]int32{
	types.Boolean: 2, types.TinyInt: 3, types.SmallInt: 4, types.Int: 5, types.BigInt: 6, types.Float: 7, types.Double: 8,
	types.Date: 9, types.Datetime: 10, types.Char: 13, types.LargeInt: 14, types.Varchar: 15, types.HLL: 16, types.Bitmap: 19,
	types.JSON: 24, types.Varbinary: 26,
}

func primitiveType(t types.Type) int32 {
	switch {
	case t.Kind != types.Decimal:
		return primitiveTypes[t.Kind]
	case t.Precision <= 18:
		return 22
	case t.Precision <= 38:
		return 23
	}
	return 27
}
