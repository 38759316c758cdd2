// Package scanwire speaks a BE's TStarrocksExternalService: Thrift's binary protocol on an unframed socket.
package scanwire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"sidereal/internal/pulse"
)

const (
	// MaxBatchBytes bounds the rows of one reply.
	MaxBatchBytes = 512 << 20
	// graceTime is given to the opening and the closing of a scanner once the caller has given up.
	graceTime = 5 * time.Second
	// replySlack lets the server's own timeout strike first, as its message says more.
	replySlack  = 30 * time.Second
	bufferBytes = 8 << 10
)

// ErrBatchTooLarge says that a reply exceeds MaxBatchBytes.
var ErrBatchTooLarge = fmt.Errorf("a batch has more than %d MiB", MaxBatchBytes>>20)

// Request asks for the rows of one tablet. All its limits must be set: the server uses them unchecked.
type Request struct {
	Database, Table, User, Password string
	// Plan is the FE's opaqued_query_plan.
	Plan                                    string
	Tablet                                  int64
	BatchRows                               int
	MemLimit                                int64
	ConnectTimeout, QueryTimeout, KeepAlive time.Duration
	Properties                              map[string]string
	// OpenTimeout bounds the opening, which reads no rows. A BE that is frozen still accepts connections.
	OpenTimeout time.Duration
}

// The codes of a Refusal that callers tell apart.
const (
	MemLimitExceeded     = 5
	InvalidArgument      = 33
	VersionAlreadyMerged = 45
)

// Refusal is a status other than OK.
type Refusal struct {
	Code     int32
	Messages []string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("status %d: %s", r.Code, strings.Join(r.Messages, "; "))
}

// Read hands each reply's Arrow stream to take, which returns its number of rows and must not keep the bytes.
// The scanner is closed in every case, unless the BE is out of reach or the reply to its opening is lost.
// The BE then drops it after KeepAlive.
func Read(ctx context.Context, address string, request *Request, take func(stream []byte) (rows int64, err error)) error {
	c, err := dial(ctx, address, request)
	if err != nil {
		return err
	}
	defer c.socket.Close()
	id, err := c.open(ctx)
	if id != "" { // also after a refusal
		defer c.closeScanner(ctx, id)
	}
	if err != nil {
		return err
	}
	var stream []byte
	for offset := int64(0); ; {
		var ended bool
		stream = stream[:0]
		if err := c.call(ctx, request.QueryTimeout+replySlack, "get_next", fields{1: id, 2: offset}, targets{2: &ended, 3: &stream}); err != nil {
			return err
		} else if len(stream) == 0 && !ended {
			return errors.New("a reply has neither rows nor the end")
		}
		if len(stream) > 0 {
			rows, err := take(stream)
			if offset += rows; err != nil {
				return err
			}
		}
		if ended {
			return nil
		}
	}
}

type connection struct {
	*Request
	address string
	socket  net.Conn
	client  *thrift.TStandardClient
	// broken is set once the socket may be in the middle of a reply.
	broken bool
}

func dial(ctx context.Context, address string, request *Request) (*connection, error) {
	defer pulse.Wait(ctx)()
	socket, err := (&net.Dialer{Timeout: request.ConnectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	transport := thrift.NewTBufferedTransport(thrift.NewStreamTransportRW(socket), bufferBytes)
	protocol := thrift.NewTBinaryProtocolConf(transport, &thrift.TConfiguration{TBinaryStrictRead: new(true)})
	return &connection{Request: request, address: address, socket: socket, client: thrift.NewTStandardClient(protocol, protocol)}, nil
}

// open outlasts ctx for a moment, since only its reply names the scanner to close.
func (c *connection) open(ctx context.Context) (id string, err error) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(graceTime, cancel) })()
	parameters := fields{
		1: "default_cluster", 2: c.Database, 3: c.Table, 4: []int64{c.Tablet}, 5: c.Plan, 6: int32(min(c.BatchRows, math.MaxInt32)),
		9: c.User, 10: c.Password, 11: int16(countOf(c.KeepAlive, time.Minute, math.MaxInt16)),
		12: int32(countOf(c.QueryTimeout, time.Second, math.MaxInt32)), 13: c.MemLimit,
	}
	if len(c.Properties) > 0 {
		parameters[7] = c.Properties
	}
	err = c.call(lingering, c.OpenTimeout, "open_scanner", parameters, targets{2: &id})
	return id, err
}

// countOf rounds up.
func countOf(d, unit time.Duration, most int64) int64 { return min(int64((d-1)/unit)+1, most) }

// closeScanner tries twice, as a connection may have broken unnoticed.
func (c *connection) closeScanner(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
	defer cancel()
	if !c.broken && c.call(ctx, graceTime, "close_scanner", fields{1: id}, targets{}) == nil {
		return
	}
	if fresh, err := dial(ctx, c.address, c.Request); err == nil {
		_ = fresh.call(ctx, graceTime, "close_scanner", fields{1: id}, targets{}) // KeepAlive is the last resort
		_ = fresh.socket.Close()
	}
}

// call adds the status, which every result has as its field 1.
func (c *connection) call(ctx context.Context, timeout time.Duration, method string, parameters fields, result targets) error {
	const noStatus = math.MinInt32
	if err := ctx.Err(); err != nil {
		return err
	}
	defer pulse.Wait(ctx)()
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	status := &Refusal{Code: noStatus}
	result[1] = targets{1: &status.Code, 2: &status.Messages}
	err := c.socket.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		// With a deadline in its context, the protocol would try a read again and again.
		_, err = c.client.Call(context.WithoutCancel(ctx), method, fields{1: parameters}, targets{0: result})
	}
	switch c.broken = err != nil; {
	case ctx.Err() != nil && err != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("%s: %w", method, err)
	case status.Code == noStatus:
		return fmt.Errorf("%s: the reply has no status", method)
	case status.Code != 0:
		return status
	}
	return nil
}

// readInto is ReadBinary into a buffer that is used again.
func readInto(ctx context.Context, p thrift.TProtocol, buffer []byte) ([]byte, error) {
	size, err := p.ReadI32(ctx)
	if err != nil {
		return nil, err
	} else if size < 0 || size > MaxBatchBytes {
		return nil, ErrBatchTooLarge
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err = io.ReadFull(p.Transport(), buffer)
	return buffer, err
}
