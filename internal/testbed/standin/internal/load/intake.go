package load

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"sidereal/internal/testbed/standin/internal/status"
)

// Intake collects the bodies of one transaction. Rows are not looked at until Finish.
type Intake struct {
	Plan *Plan
	// bodies holds each JSON body, or the one stream that all CSV bodies form.
	bodies [][]byte
	// counter replaces bodies when rows are discarded.
	counter rowCounter
}

// NewIntake starts a load. With discard set, it counts rows without parsing or keeping them.
func NewIntake(plan *Plan, discard bool) *Intake {
	in := &Intake{Plan: plan}
	if discard {
		in.counter = newRowCounter(plan.Params)
	}
	return in
}

// Receive reads a body. What arrived before an error stays part of the load.
func (in *Intake) Receive(body io.Reader) (int64, error) {
	params := in.Plan.Params
	if in.counter != nil && params.compression == "" {
		return io.Copy(in.counter, body)
	}
	data, err := io.ReadAll(body)
	if params.JSON || in.bodies == nil {
		in.bodies = append(in.bodies, data)
	} else {
		in.bodies[0] = append(in.bodies[0], data...)
	}
	return int64(len(data)), err
}

// Finish reads the rows. The outcome holds the counts and the error log even if the load failed.
func (in *Intake) Finish() (Outcome, error) {
	params, s := in.Plan.Params, newSink(in.Plan)
	for _, body := range in.bodies {
		body, err := decompress(params.compression, body)
		switch {
		case err != nil:
			err = status.Internal.Errorf("Failed to decompress %s: %v", params.compression, err)
		case in.counter != nil:
			_, err = in.counter.Write(body)
		case params.JSON:
			err = s.scanJSON(body)
		default:
			err = s.scanCSV(string(body))
		}
		if err != nil {
			return s.Outcome, err
		}
	}
	if in.counter != nil {
		s.Loaded = in.counter.rows()
	}
	if s.Filtered > 0 && float64(s.Filtered)/float64(s.Filtered+s.Loaded) > params.maxFilterRatio {
		return s.Outcome, status.Internal.Errorf("too many filtered rows")
	}
	return s.Outcome, nil
}

func decompress(algorithm string, data []byte) ([]byte, error) {
	var (
		source = bytes.NewReader(data)
		reader io.Reader
		err    error
	)
	switch algorithm {
	case "gzip":
		reader, err = gzip.NewReader(source)
	case "deflate":
		reader, err = zlib.NewReader(source)
	case "bzip2":
		reader = bzip2.NewReader(source)
	case "lz4_frame":
		reader = lz4.NewReader(source)
	case "zstd":
		// With a concurrency of one the decoder starts no goroutine, so it needs no closing.
		reader, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1))
	default:
		return data, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
