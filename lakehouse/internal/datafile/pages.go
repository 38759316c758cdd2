package datafile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// pageBytes is the most that one step adds to a page, unless it is a single row, and the most of a dictionary.
	pageBytes = 128 << 10
	// A page ends once it has this much of plain values, or this many cells.
	fullPlainBytes, fullPageCells = 32 << 10, 16 << 10
	// plainStepBytes takes the place of pageBytes once a chunk has given up its dictionary. So a page stays
	// below 64 KiB, where zstd is fastest.
	plainStepBytes = 32 << 10
)

// scratch is shared by the columns of a file, which are written one after another.
type scratch struct {
	cells                               cells
	words                               []int64
	runs, encoded, compressed, narrowed []byte
	narrower                            narrower
}

func (s *scratch) wordsFor(places []int32) []int64 {
	s.words = slices.Grow(s.words[:0], len(places))[:len(places)]
	return s.words
}

// columnWriter turns Arrow arrays into the pages of one Parquet leaf column. Version 1 pages, plain or with
// a dictionary, are what every engine's fast reader takes.
type columnWriter struct {
	leaf
	parquetPath                  []string
	storage                      parquet.Type
	maxRepetition, maxDefinition int
	scratch                      *scratch

	page  openPage
	chunk chunk
	// total covers the chunks that have ended.
	total totals
}

// openPage has whole rows. Its values are either plain, or indexes into the dictionary.
type openPage struct {
	repetitions, definitions, plain []byte
	indexes                         []int32
	// booleans counts the bits in plain.
	booleans int
	nulls    int64
}

// chunk is a column's part of the open row group. It uses its dictionary up to the page that turns plain.
type chunk struct {
	totals
	dictionary dictionary
	isPlain    bool
	// pages are as they are stored.
	pages                    [][]byte
	indexedPages, plainPages int32
	uncompressedBytes        int64
	// The first page of narrow words is compressed both ways. The others are left to the narrower, unless it did much worse.
	narrowerTried, narrowerLost bool
}

// isWide reports whether a value is stored in eight bytes.
func (w *columnWriter) isWide() bool {
	return w.storage.Kind() == parquet.Int64 || w.storage.Kind() == parquet.Double
}

func (w *columnWriter) startChunk() {
	kind := w.storage.Kind()
	w.chunk = chunk{isPlain: kind == parquet.Boolean || kind == parquet.FixedLenByteArray}
}

func (w *columnWriter) add(c *cells, values arrow.Array) error {
	// This may end the page, so the levels come after it.
	if err := w.addValues(values, c.places); err != nil {
		return err
	}
	if w.page.definitions = append(w.page.definitions, c.definitions...); w.maxRepetition > 0 {
		w.page.repetitions = append(w.page.repetitions, c.repetitions...)
	}
	w.page.nulls += int64(len(c.definitions) - len(c.places))
	if len(w.page.plain) < fullPlainBytes && len(w.page.definitions) < fullPageCells {
		return nil
	}
	return w.endPage()
}

// turnPlain gives up the dictionary for the rest of the chunk.
func (w *columnWriter) turnPlain() error {
	err := w.endPage()
	w.chunk.isPlain = true
	return err
}

func (w *columnWriter) endPage() (err error) {
	p, c, s := &w.page, &w.chunk, w.scratch
	if len(p.definitions) == 0 {
		return nil
	}
	if s.encoded, err = s.appendLevels(s.encoded[:0], p.repetitions, w.maxRepetition); err != nil {
		return err
	}
	if s.encoded, err = s.appendLevels(s.encoded, p.definitions, w.maxDefinition); err != nil {
		return err
	}
	c.values, c.nulls = c.values+int64(len(p.definitions)), c.nulls+p.nulls
	header := format.DataPageHeader{
		NumValues: int32(len(p.definitions)), Statistics: format.Statistics{NullCount: p.nulls},
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	// Readers do not expect an empty dictionary, nor a plain page before one that has indexes.
	if c.isPlain = c.isPlain || len(c.dictionary.keys) == 0; c.isPlain {
		header.Encoding, s.encoded = format.Plain, append(s.encoded, p.plain...)
		c.plainPages++
	} else {
		runs := rle.Encoding{BitWidth: max(1, bits.Len(uint(len(c.dictionary.keys)-1)))}
		if s.runs, err = runs.EncodeInt32(s.runs, p.indexes); err != nil {
			return err
		}
		header.Encoding, s.encoded = format.RLEDictionary, append(append(s.encoded, byte(runs.BitWidth)), s.runs...)
		c.indexedPages++
	}
	words := 0
	if w.isWide() {
		words = len(p.plain) / wordBytes
	}
	*p = openPage{repetitions: p.repetitions[:0], definitions: p.definitions[:0], plain: p.plain[:0], indexes: p.indexes[:0]}
	page, err := w.seal(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, s.encoded, words)
	c.pages = append(c.pages, page)
	return err
}

func (s *scratch) appendLevels(page, levels []byte, highest int) (_ []byte, err error) {
	if highest == 0 {
		return page, nil
	}
	runs := rle.Encoding{BitWidth: bits.Len(uint(highest))}
	s.runs, err = runs.EncodeLevels(s.runs, levels)
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(s.runs))), s.runs...), err
}

// compress takes a page that ends in so many values of eight bytes. The result is valid until the next page's.
func (w *columnWriter) compress(page []byte, words int) (_ []byte, err error) {
	s, c, isNarrow := w.scratch, &w.chunk, false
	if !c.narrowerLost {
		if s.narrowed, isNarrow = s.narrower.appendFrame(s.narrowed[:0], page, words); isNarrow && c.narrowerTried {
			return s.narrowed, nil
		}
	}
	if s.compressed, err = new(pageCodec).Encode(s.compressed, page); isNarrow {
		c.narrowerTried, c.narrowerLost = true, 3*len(s.narrowed) > 4*len(s.compressed)
	}
	return s.compressed, err
}

// seal returns a page as it is stored, and counts it into the chunk's sizes.
func (w *columnWriter) seal(header format.PageHeader, body []byte, words int) ([]byte, error) {
	compressed, err := w.compress(body, words)
	if err != nil {
		return nil, err
	}
	if max(len(body), len(compressed)) > math.MaxInt32 {
		return nil, fmt.Errorf("a row has %d bytes of it, and a Parquet page holds less than 2 GiB", len(body))
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(compressed))
	header.CRC = int32(crc32.ChecksumIEEE(compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	w.chunk.uncompressedBytes += int64(len(head) + len(body))
	w.chunk.bytes += int64(len(head) + len(compressed))
	return slices.Concat(head, compressed), err
}

// endChunk returns the chunk's pages, and describes them as stored from an offset on.
func (w *columnWriter) endChunk(offset int64) ([][]byte, format.ColumnMetaData, error) {
	c := &w.chunk
	described := format.ColumnMetaData{
		Type: *w.storage.PhysicalType(), PathInSchema: w.parquetPath, Codec: format.Zstd,
		Encoding: []format.Encoding{format.Plain, format.RLE}, DataPageOffset: offset,
	}
	if err := w.endPage(); err != nil {
		return nil, described, err
	}
	if c.indexedPages > 0 {
		entries := c.dictionary.plain
		if w.storage.Kind() != parquet.ByteArray {
			entries = w.appendPlainWords(nil, c.dictionary.keys)
		}
		header := format.DictionaryPageHeader{NumValues: int32(len(c.dictionary.keys)), Encoding: format.Plain}
		page, err := w.seal(format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, entries, 0)
		if err != nil {
			return nil, described, err
		}
		c.pages = slices.Insert(c.pages, 0, page)
		described.DictionaryPageOffset, described.DataPageOffset = offset, offset+int64(len(page))
		described.Encoding = append(described.Encoding, format.RLEDictionary)
		described.EncodingStats = []format.PageEncodingStats{
			{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1},
			{PageType: format.DataPage, Encoding: format.RLEDictionary, Count: c.indexedPages},
		}
	}
	// Engines pass over a chunk by its dictionary, unless this tells them of plain pages.
	if c.plainPages > 0 {
		described.EncodingStats = append(described.EncodingStats, format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Plain, Count: c.plainPages})
	}
	described.NumValues, described.TotalUncompressedSize, described.TotalCompressedSize = c.values, c.uncompressedBytes, c.bytes
	described.Statistics = c.statistics(w.Type)
	w.total.merge(w.storage, &c.totals)
	pages := c.pages
	w.startChunk()
	return pages, described, nil
}
