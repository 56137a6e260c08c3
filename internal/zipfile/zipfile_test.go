package zipfile

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type files map[string][]byte

func write(f files) []byte {
	var out bytes.Buffer
	w := NewWriter(&out, time.Now())
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(0, w.Create(name))
		must(w.Write(f[name]))
	}
	return must(&out, w.Close()).Bytes()
}

func read(data []byte) (files, error) {
	r, err := NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var headers []Header
	for h, err := range r.Entries() {
		if err != nil {
			return nil, err
		}
		headers = append(headers, h)
	}
	f := files{}
	for _, h := range headers {
		content := r.Open(h.Entry)
		f[h.Name], err = io.ReadAll(content)
		if err := errors.Join(err, content.Close()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func readWithStandardLibrary(data []byte) (files, error) {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	f := files{}
	for _, file := range r.File {
		content, err := file.Open()
		if err == nil {
			f[file.Name], err = io.ReadAll(content)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func TestRoundTrip(t *testing.T) {
	random := make([]byte, 2*chunkSize+1)
	rand.Read(random)
	many := files{}
	for i := range max16 + 1 {
		many[strconv.Itoa(i)] = nil
	}
	for name, want := range map[string]files{
		"none": {},
		"sizes": {
			"empty": nil, "small": []byte("a"), "text": bytes.Repeat([]byte("abc"), minCompressed),
			"chunk": make([]byte, chunkSize), "random": random,
		},
		"ZIP64": many,
	} {
		data := write(want)
		for _, read := range []func([]byte) (files, error){read, readWithStandardLibrary} {
			if got, err := read(data); err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
				t.Errorf("%s: read %d entries of %d: %v", name, len(got), len(want), err)
			}
		}
	}
}

func TestWriterKeepsWithinTheRatio(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out, time.Now())
	w.unpacked = unpackedAllowance // as if earlier entries had used it up
	want := files{"a": make([]byte, chunkSize), "b": make([]byte, 8*chunkSize)}
	for _, name := range []string{"a", "b"} {
		must(0, w.Create(name))
		must(w.Write(want[name]))
	}
	must(0, w.Close())
	if w.unpacked > MaxUnpacked(int64(out.Len())) || out.Len() > 2*chunkSize {
		t.Errorf("%d bytes unpack to %d", out.Len(), w.unpacked)
	}
	if got, err := read(out.Bytes()); err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the content differs: %v", err)
	}
}

// A file of over 4 GiB takes too long for a test, so this one only claims to start that far in.
func TestWideOffsetsAndSizes(t *testing.T) {
	w := NewWriter(io.Discard, time.Now())
	w.name = "a"
	w.entry = Entry{offset: 5 << 32, packed: max32, Size: 7 << 32}
	w.addCentralRecord()
	if got := parseRecord(w.header[6:], w.header[centralLength:], max32); got.Entry != w.entry {
		t.Errorf("got %+v, want %+v", got.Entry, w.entry)
	}
}

func TestFaults(t *testing.T) {
	honest := write(files{"a": bytes.Repeat([]byte("abc"), minCompressed), "b": []byte("stored")})
	localB := bytes.LastIndex(honest, []byte(localSignature))
	centralA := bytes.Index(honest, []byte(centralSignature))
	centralB := bytes.LastIndex(honest, []byte(centralSignature))
	end := len(honest) - endLength
	// edit sets 32-bit values, given in pairs of an offset and a value.
	edit := func(pairs ...int) []byte {
		data := slices.Clone(honest)
		for pair := range slices.Chunk(pairs, 2) {
			le.PutUint32(data[pair[0]:], uint32(pair[1]))
		}
		return data
	}
	packedA := localB - localLength - 1
	renamed := new(bytes.Buffer)
	w := zip.NewWriter(renamed)
	must(w.CreateHeader(&zip.FileHeader{Name: "a", Extra: []byte("up\x06\x00\x01\x00\x00\x00\x00b")}))
	must(0, w.Close())
	unlisted := edit(end+8, 1<<16|1, end+12, centralB-centralA)
	unlisted = slices.Delete(unlisted, centralB, end)

	for want, data := range map[string][]byte{
		"cut short":                honest[:len(honest)-1],
		"directory is not where":   append([]byte("#!/bin/sh\n"), honest...),
		"was split":                edit(end+4, 1),
		"too short for":            edit(end+8, 9<<16|9),
		"more entries than":        edit(end+8, 1<<16|1),
		"directory is damaged":     edit(centralB, 0),
		"encrypted":                edit(centralB+8, 1),
		"method is 12":             edit(centralB+8, 12<<16),
		"256 times":                edit(centralA+24, 1<<30),
		"beyond the entries":       edit(centralA+20, 1<<30),
		"two sizes differ":         edit(centralB+24, 7),
		"header is not where":      edit(centralB+42, 1),
		`header names it "a"`:      edit(centralB+42, 0),
		"disagree":                 edit(localB+14, 1),
		"second name":              renamed.Bytes(),
		"overlap":                  edit(18, packedA+1, centralA+20, packedA+1),
		"belong to no entry":       unlisted,
		"longer than":              edit(22, 5, centralA+24, 5),
		"shorter than":             edit(22, 1<<20, centralA+24, 1<<20),
		"CRC-32":                   edit(localB+localLength+1, 0),
		"compressed content is da": edit(localLength+1, -1),
	} {
		_, err := read(data)
		if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Whatever both readers accept, they must read alike.
func FuzzRead(f *testing.F) {
	f.Add(write(files{"a": bytes.Repeat([]byte("abc"), minCompressed), "b/c": []byte("stored")}))
	var standard bytes.Buffer
	w := zip.NewWriter(&standard)
	must(must(w.Create("a")).Write([]byte("streamed")))
	f.Add(must(&standard, w.Close()).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := read(data)
		if err != nil {
			if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
				t.Fatalf("an error with no cause: %v", err)
			}
			return
		}
		if want, err := readWithStandardLibrary(data); err == nil && !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("read %q, and archive/zip read %q", got, want)
		}
	})
}
