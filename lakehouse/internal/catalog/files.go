package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/store"
)

// versionFiles finds the versions of the table in a folder.
type versionFiles struct {
	store  store.Store
	folder string
}

const versionSuffix = ".metadata.json"

func (f versionFiles) key(number int) string {
	return f.folder + "/metadata/v" + strconv.Itoa(number) + versionSuffix
}

func (f versionFiles) hintKey() string { return f.folder + "/metadata/version-hint.text" }

// head returns the start of a version file, or nil if there is no such file.
func (f versionFiles) head(ctx context.Context, number int) ([]byte, error) {
	head, err := f.store.GetRange(ctx, f.key(number), 0, headLength)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return append([]byte{}, head...), err
}

// newest returns the highest version number, or 0, and whether the hint names it.
func (f versionFiles) newest(ctx context.Context) (number int, hinted bool, err error) {
	text, err := f.store.Get(ctx, f.hintKey())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, false, err
	}
	if hint, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		head, err := f.head(ctx, hint)
		if err != nil {
			return 0, false, err
		}
		if head != nil && !bytes.Equal(head, retired) {
			number, err = f.lastFrom(ctx, hint)
			return number, number == hint, err
		}
	}
	number, err = f.lastListed(ctx)
	return number, false, err
}

// explainLoss returns the error for a newest version that turned out to be missing or retired.
func (f versionFiles) explainLoss(ctx context.Context, number int) error {
	now, _, err := f.newest(ctx)
	switch {
	case err != nil:
		return err
	case now != number:
		return fault.Passing(fmt.Errorf("%s was replaced while it was read", f.store.URL(f.key(number))))
	}
	return fault.Setupf("its newest versions were deleted; restore them, or delete the rest of %s", f.store.URL(f.folder))
}

func (f versionFiles) lastFrom(ctx context.Context, number int) (int, error) {
	for ; ; number++ {
		if head, err := f.head(ctx, number+1); err != nil || head == nil {
			return number, err
		}
	}
}

// checkUnused fails if a folder with no version of this catalog's has another's, such as one that is compressed,
// or that a Hive catalog has named. A table that was created there would take that one's files for orphans.
func (f versionFiles) checkUnused(ctx context.Context) error {
	names, err := f.store.List(ctx, f.folder+"/metadata", "")
	for _, name := range names {
		digits, isVersion := strings.CutSuffix(strings.TrimSuffix(name, ".gz"), versionSuffix)
		if _, err := strconv.Atoi(strings.TrimPrefix(digits, "v")); isVersion && (err != nil || strings.HasSuffix(name, ".gz")) && !strings.HasPrefix(name, ".") {
			return fault.Setupf("%w: its folder has %s, which is of another catalog, or compressed; use that engine, or another table", ErrForeign, name)
		}
	}
	return err
}

func (f versionFiles) lastListed(ctx context.Context) (int, error) {
	names, err := f.store.List(ctx, f.folder+"/metadata", "v")
	last := 0
	for _, name := range names {
		if digits, ok := strings.CutSuffix(name[1:], versionSuffix); ok {
			if number, err := strconv.Atoi(digits); err == nil {
				last = max(last, number)
			}
		}
	}
	return last, err
}

// advanceHint points the hint at a version or a newer one. Some engines trust the hint, so a writer
// that was overtaken must not leave it behind.
func (f versionFiles) advanceHint(ctx context.Context, number int) error {
	for {
		if err := f.store.Put(ctx, f.hintKey(), []byte(strconv.Itoa(number))); err != nil {
			return err
		}
		last, err := f.lastFrom(ctx, number)
		if err != nil || last == number {
			return err
		}
		number = last
	}
}
