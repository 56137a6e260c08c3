package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// SQLite's secure_delete overwrites a row where it is deleted. It misses the
// copies that stay behind when rows move between pages, and all that was deleted
// without it. VACUUM removes those, but locks the database while it rewrites all of it.
//
// So this file zeroes the unused space of each page, through the table
// sqlite_dbpage and in ordinary short transactions. It changes no byte that SQLite
// reads. The layout is that of https://www.sqlite.org/fileformat2.html.

const (
	pagesPerRead  = 16384
	pagesPerWrite = 512
	// maxPages keeps the first byte of a page number below 2. Pages that are not
	// part of a b-tree start with a page number, and so cannot be taken for one that is.
	maxPages = 1 << 25
)

var errCannotEditPages = errors.New("the pages of this database cannot be edited")

func (s *Store) zeroUnusedSpace(ctx context.Context) error {
	// The first page has only the schema. Pages that are added meanwhile come after the deletions.
	for first, last := uint32(2), uint32(maxPages); first <= last; first += pagesPerRead {
		var stale []uint32
		err := s.Read(ctx, func(tx *Tx) error {
			file, err := readLayout(tx)
			if err != nil {
				return err
			}
			last = min(last, file.pages)
			return tx.Each(func(row *sql.Rows) error {
				var number uint32
				var page sql.RawBytes
				err := row.Scan(&number, &page)
				if err == nil && slices.ContainsFunc(file.unused(number, page), hasContent) {
					stale = append(stale, number)
				}
				return err
			}, `WITH RECURSIVE numbers (n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2)
				SELECT pgno, data FROM numbers CROSS JOIN sqlite_dbpage WHERE pgno = n`, first, first+pagesPerRead-1)
		})
		if err != nil {
			return err
		}
		for numbers := range slices.Chunk(stale, pagesPerWrite) {
			if err := s.WriteAndYield(ctx, func(tx *Tx) error { return zeroPages(tx, numbers) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// zeroPages looks at each page anew, since its use may have changed since it was found.
func zeroPages(tx *Tx, numbers []uint32) error {
	file, err := readLayout(tx)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		page, err := readPage(tx, number)
		if err != nil {
			return err
		}
		for _, part := range file.unused(number, page) {
			clear(part)
		}
		if _, err := tx.Exec(`UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, number, page); err != nil {
			return err
		}
	}
	return nil
}

func hasContent(part []byte) bool { return bytes.Count(part, []byte{0}) < len(part) }

func readPage(tx *Tx, number uint32) ([]byte, error) {
	return Value[[]byte](tx, `SELECT data FROM sqlite_dbpage WHERE pgno = $1`, number)
}

// A layout is the use of a file's pages in one transaction.
type layout struct {
	pages uint32
	// free has, for each page of the freelist, how many bytes at its start hold the list itself.
	free map[uint32]int
}

// readLayout returns errCannotEditPages if the driver lacks sqlite_dbpage, or the
// file has auto_vacuum, reserved bytes in its pages, or maxPages (128 GiB by default).
func readLayout(tx *Tx) (*layout, error) {
	editable, err := Value[bool](tx, `SELECT sqlite_compileoption_used('ENABLE_DBPAGE_VTAB')`)
	if err != nil {
		return nil, err
	}
	if !editable {
		return nil, errCannotEditPages
	}
	file := &layout{free: make(map[uint32]int)}
	if file.pages, err = Value[uint32](tx, `PRAGMA page_count`); err != nil {
		return nil, err
	}
	header, err := readPage(tx, 1)
	if err != nil {
		return nil, err
	}
	reservedBytes := header[20]
	autoVacuum := binary.BigEndian.Uint32(header[52:]) != 0
	if reservedBytes != 0 || autoVacuum || file.pages >= maxPages {
		return nil, errCannotEditPages
	}
	return file, file.readFreelist(tx, binary.BigEndian.Uint32(header[32:]))
}

// readFreelist follows the trunk pages. Each has the number of the next, a count, and the numbers of so many leaves.
func (l *layout) readFreelist(tx *Tx, trunk uint32) error {
	for trunk != 0 {
		page, err := readPage(tx, trunk)
		if err != nil {
			return err
		}
		end := 8 + 4*int64(binary.BigEndian.Uint32(page[4:]))
		if _, seen := l.free[trunk]; seen || end > int64(len(page)) {
			return fmt.Errorf("%w: its list of free pages is broken", ErrNotDatabase)
		}
		l.free[trunk] = int(end)
		for leaf := range slices.Chunk(page[8:end], 4) {
			l.free[binary.BigEndian.Uint32(leaf)] = 0
		}
		trunk = binary.BigEndian.Uint32(page)
	}
	return nil
}

// unused returns the parts of a page that hold nothing. An overflow page has
// none that matter: with secure_delete, it was all zeros before it was filled.
func (l *layout) unused(number uint32, page []byte) [][]byte {
	if used, isFree := l.free[number]; isFree {
		return [][]byte{page[used:]}
	}
	var headerSize int
	switch page[0] {
	case 2, 5: // an interior page of an index or a table
		headerSize = 12
	case 10, 13: // a leaf
		headerSize = 8
	default:
		return nil
	}
	field := func(offset int) int { return int(binary.BigEndian.Uint16(page[offset:])) }
	pointersEnd := headerSize + 2*field(3)
	cellsStart := (field(5)-1)&0xffff + 1 // 0 stands for 65536
	if pointersEnd > cellsStart || cellsStart > len(page) {
		return nil
	}
	parts := [][]byte{page[pointersEnd:cellsStart]}
	// The free blocks between the cells are a list in ascending order. Each starts with the next one and its own size.
	for block, after := field(1), cellsStart; block >= after && block+4 <= len(page); block = field(block) {
		after = block + field(block+2)
		if after < block+4 || after > len(page) {
			break
		}
		parts = append(parts, page[block+4:after])
	}
	return parts
}
