package datafile

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// pageEncoder compresses a page per processor at a time.
var pageEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageBytes),
		zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
})

// pageCodec is zstd with a window of one page. parquet-go's own encoders keep 16 MiB of history each.
type pageCodec struct{ parquetzstd.Codec }

func (*pageCodec) Encode(dst, src []byte) ([]byte, error) {
	encoder, err := pageEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, dst[:0]), nil
}
