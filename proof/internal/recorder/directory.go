package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/retry"
	"github.com/proofkit/proofkit/proof"
)

const (
	requestSuffix  = ".request"
	responseSuffix = ".response"

	// A body that cannot be saved, as on a full disk, is tried again after saveBackoff, for up to saveTimeout.
	saveBackoff = 20 * time.Millisecond
	saveTimeout = 30 * time.Second
)

// A KeepFunc is given a proof that is stored, and its two bodies.
type KeepFunc func(ctx context.Context, p *proof.Proof, request, response io.Reader) error

// A Directory keeps bodies as ID.request and ID.response. A file is whole and on
// disk once it has its name. Any number of recorders and processes may share it.
type Directory struct {
	path   string
	failed atomic.Bool // the last write failed
	checks singleflight.Group

	syncsBegun atomic.Int64
	syncing    sync.Mutex
	syncsEnded int64
	syncErr    error
}

// OpenDirectory creates the directory if need be, checks that it can be
// written, and removes the partial files of processes that died.
func OpenDirectory(path string) (*Directory, error) {
	path, err := filepath.Abs(path) // the store remembers it
	if err != nil {
		return nil, err
	}
	if err := privatefile.MakeDir(path); err != nil {
		return nil, err
	}
	if err := removeDeadPartials(path); err != nil {
		return nil, err
	}
	d := &Directory{path: path}
	return d, d.probe()
}

// Keep is a [KeepFunc] that saves the bodies in d. A recorder that is given this
// very method does not call it, but saves the bodies before it seals their proof.
func (d *Directory) Keep(ctx context.Context, p *proof.Proof, request, response io.Reader) error {
	if found, ok := ctx.Value(directoryKey{}).(**Directory); ok {
		*found = d
		return nil
	}
	return errors.Join(d.write(p.ID()+requestSuffix, request), d.write(p.ID()+responseSuffix, response), d.sync())
}

// directoryKey asks [Directory.Keep] for its receiver.
type directoryKey struct{}

// directoryOf returns the directory whose Keep method keep is, or nil for any
// other function, which it does not call. Functions cannot be compared, but all
// method values of one method share their code.
func directoryOf(keep KeepFunc) (found *Directory) {
	if keep == nil || reflect.ValueOf(keep).Pointer() != reflect.ValueOf(found.Keep).Pointer() {
		return nil
	}
	_ = keep(context.WithValue(context.Background(), directoryKey{}, &found), nil, nil, nil)
	return found
}

func (d *Directory) write(name string, content io.Reader) error {
	file, err := d.writePartial(content)
	if err != nil {
		return err
	}
	defer file.discard()
	return file.publish(filepath.Join(d.path, name))
}

func (d *Directory) writePartial(content io.Reader) (*partialFile, error) {
	file, err := createPartial(d.path)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file, content); err != nil {
		file.discard()
		return nil, err
	}
	return file, nil
}

// probe finds out whether a file can be written.
func (d *Directory) probe() error {
	file, err := d.writePartial(strings.NewReader("probe"))
	if err == nil {
		err = file.sync()
		file.discard()
	}
	d.failed.Store(err != nil)
	return err
}

// check finds out whether bodies can be kept. A disk that hangs delays it only until ctx ends.
func (d *Directory) check(ctx context.Context) error {
	checked := d.checks.DoChan("", func() (any, error) {
		return nil, cmp.Or(checkFreeSpace(d.path, roomPerCall), d.probe())
	})
	select {
	case result := <-checked:
		return result.Err
	case <-ctx.Done():
		return fmt.Errorf("writing in %s: %w", d.path, context.Cause(ctx))
	}
}

// prepare finds out that bodies cannot be kept before the call is made. A request that is finished is written now.
func (d *Directory) prepare(request *Body) error {
	if !request.finished || d.failed.Load() {
		if err := d.probe(); err != nil || !request.finished {
			return err
		}
	}
	return d.flush(&request.spool)
}

// flush puts all of a spool on disk, in its partial file.
func (d *Directory) flush(spool *Spool) error {
	if spool.err != nil {
		return spool.err
	}
	if spool.partial == nil {
		if err := spool.moveToFile(); err != nil {
			return err
		}
	}
	if err := spool.partial.sync(); err != nil {
		return spool.fail(err) // a second sync could succeed without having written
	}
	return nil
}

// save gives a finished body its name, unless it has it.
func (d *Directory) save(body *Body, name string) error {
	if body.saved {
		return nil
	}
	err := d.flush(&body.spool)
	if err == nil {
		err = body.spool.partial.publish(filepath.Join(d.path, name))
	}
	if err != nil {
		d.failed.Store(true)
		return err
	}
	body.saved = true
	body.spool.Free()
	return nil
}

// saveBoth returns when both bodies of a proof are on disk. It retries a fault that may pass, until ctx ends.
func (d *Directory) saveBoth(ctx context.Context, id string, request, response *Body) error {
	var err error
	attempt := func(context.Context) error {
		err = cmp.Or(d.save(request, id+requestSuffix), d.save(response, id+responseSuffix))
		lost := request.spool.err != nil || response.spool.err != nil
		if lost || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil // trying again would not help
		}
		return err
	}
	if attempt(ctx) != nil {
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		_ = retry.Backoff{First: saveBackoff}.Do(ctx, attempt) // err is the last attempt's
	}
	if err != nil {
		return err
	}
	return d.sync()
}

// sync makes the names that were given so far durable. Concurrent calls share one sync.
func (d *Directory) sync() error {
	begunBefore := d.syncsBegun.Load()
	d.syncing.Lock()
	defer d.syncing.Unlock()
	if d.syncsEnded <= begunBefore {
		d.syncsEnded = d.syncsBegun.Add(1)
		d.syncErr = privatefile.SyncDir(d.path)
	}
	if errors.Is(d.syncErr, fs.ErrPermission) { // a drop box can be written but not read, and so not synced
		return nil
	}
	return d.syncErr
}
