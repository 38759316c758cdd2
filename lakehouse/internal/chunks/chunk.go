// Package chunks checks the pages of a Parquet column chunk, and decodes the common kinds straight into Arrow buffers.
// Arrow's own reader takes every kind, but checks no checksum, and appends values one by one to buffers that it keeps regrowing.
package chunks

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var errDamaged = errors.New("a page is damaged")

// Chunk is one Parquet column of one row group, as it is stored.
type Chunk struct {
	// DecodedBytes estimates the size of its values once a dictionary has been applied.
	DecodedBytes int64

	codec compress.Compression
	// dictionary may be nil.
	dictionary *page
	pages      []page
}

// page is a data page of either version, or a dictionary.
type page struct {
	// values counts the NULLs too.
	values   int
	encoding format.Encoding
	// levels are a version 2 page's. Those of version 1 start its body.
	levels        []byte
	levelEncoding format.Encoding
	isVersion2    bool

	body         []byte
	isCompressed bool
	bodyBytes    int
}

// Split finds the pages of a chunk, and checks those that have a checksum. Other bytes may follow the chunk's.
func Split(stored []byte, described *metadata.ColumnChunkMetaData) (*Chunk, error) {
	c := &Chunk{DecodedBytes: described.TotalUncompressedSize(), codec: described.Compression()}
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	decoder := thrift.NewDecoder(reader)
	var header format.PageHeader
	var values int64
	for stored = stored[:min(int64(len(stored)), described.TotalCompressedSize())]; values < described.NumValues(); {
		header = format.PageHeader{}
		reader.ResetBytes(stored)
		if err := decoder.Decode(&header); err != nil {
			return nil, fmt.Errorf("%w: %w", errDamaged, err)
		}
		stored = stored[reader.BytesRead():]
		size := int(header.CompressedPageSize)
		if size < 0 || size > len(stored) || int64(header.UncompressedPageSize) > described.TotalUncompressedSize() {
			return nil, errDamaged
		}
		if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(stored[:size]) {
			return nil, fmt.Errorf("%w: its checksum is wrong", errDamaged)
		}
		p, err := pageOf(&header, stored[:size])
		if err != nil {
			return nil, err
		}
		if stored = stored[size:]; header.Type == format.DictionaryPage {
			c.dictionary = new(p)
		} else if p.values > 0 {
			c.pages, values = append(c.pages, p), values+int64(p.values)
		}
		if p.isIndexed() && header.Type != format.DictionaryPage && c.dictionary != nil {
			c.DecodedBytes += int64(p.values) * int64(c.dictionary.bodyBytes) / int64(max(c.dictionary.values, 1))
		}
	}
	// No checksum covers a page's header, so it is held against the footer.
	if values != described.NumValues() || !c.hasEncodings(described.EncodingStats()) {
		return nil, fmt.Errorf("%w: its header disagrees with the footer", errDamaged)
	}
	return c, nil
}

// hasEncodings reports whether each data page's encoding is listed, if any are.
func (c *Chunk) hasEncodings(listed []metadata.PageEncodingStats) bool {
	return len(listed) == 0 || !slices.ContainsFunc(c.pages, func(p page) bool {
		return !slices.ContainsFunc(listed, func(s metadata.PageEncodingStats) bool {
			return format.PageType(s.PageType) != format.DictionaryPage && s.Encoding == parquet.Encoding(p.encoding)
		})
	})
}

func pageOf(header *format.PageHeader, body []byte) (page, error) {
	p := page{body: body, isCompressed: true, bodyBytes: int(header.UncompressedPageSize)}
	switch header.Type {
	case format.DictionaryPage:
		p.values, p.encoding = int(header.DictionaryPageHeader.V.NumValues), header.DictionaryPageHeader.V.Encoding
	case format.DataPage:
		h := &header.DataPageHeader.V
		p.values, p.encoding, p.levelEncoding = int(h.NumValues), h.Encoding, h.DefinitionLevelEncoding
	case format.DataPageV2:
		h := &header.DataPageHeaderV2.V
		start, end := int(h.RepetitionLevelsByteLength), int(h.RepetitionLevelsByteLength)+int(h.DefinitionLevelsByteLength)
		if start < 0 || end < start || end > len(body) {
			return p, errDamaged
		}
		p = page{
			values: int(h.NumValues), encoding: h.Encoding, levels: body[start:end], levelEncoding: format.RLE, isVersion2: true,
			body: body[end:], isCompressed: !h.IsCompressed.Valid || h.IsCompressed.V, bodyBytes: p.bodyBytes - end,
		}
	}
	if p.values < 0 || p.bodyBytes < 0 {
		return p, errDamaged
	}
	return p, nil
}

func (p *page) isIndexed() bool {
	return p.encoding == format.RLEDictionary || p.encoding == format.PlainDictionary //nolint:staticcheck // other engines still write it
}
