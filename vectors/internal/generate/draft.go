package main

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

type doc = prooftest.Doc

func must[T any](value T, err error) T { return prooftest.Must(value, err) }

// A draft is a vector that holds the contents of its files, which have no paths yet.
type draft struct {
	format.Vector
	document, disclosure, request, response, servedRows, transcript []byte

	extension  string            // of the document, if that is not .json
	bodies     [][]byte          // one for each reply
	keptBodies map[string][]byte // the files of its bodies directory, by name
}

type list []*draft

// add appends an offline vector under the pinned trust, for the caller to amend.
func (l *list) add(name, about string, document doc, want expect) *draft {
	return l.addText(name, about, append(document.JSON(), '\n'), want)
}

func (l *list) addText(name, about string, document []byte, want expect) *draft {
	d := &draft{
		Vector:   format.Vector{Name: name, About: about, Trust: pinnedTrust, Expect: format.Expect(want)},
		document: document,
	}
	*l = append(*l, d)
	return d
}

// online lets the verifier ask the vector's server, which answers 503 except for the given replies.
func (d *draft) online() *draft {
	d.Online = true
	d.Trust = onlineTrust
	return d
}

func (d *draft) reply(path string, status int, body []byte) *draft {
	contentType := "application/json"
	if body[0] == '<' {
		contentType = "text/html"
	}
	d.Replies = append(d.Replies, format.Reply{Path: path, Status: status, ContentType: contentType})
	d.bodies = append(d.bodies, body)
	return d.online()
}

// stored adds the draft's files to the record, and returns the vector that names them.
func (d *draft) stored(r *record) format.Vector {
	v := d.Vector
	store := func(suffix string, content []byte) string { return r.store("files/"+v.Name+suffix, content) }
	v.Document, v.Disclosure = store(cmp.Or(d.extension, ".json"), d.document), store(".disclosure", d.disclosure)
	v.Request, v.Response = store(".request", d.request), store(".response", d.response)
	v.ServedRows, v.Transcript = store(".rows", d.servedRows), store(".transcript", d.transcript)
	for i, body := range d.bodies {
		v.Replies[i].Body = store(fmt.Sprintf(".reply%d", i+1), body)
	}
	for name, content := range d.keptBodies {
		v.Bodies = "bodies/" + v.Name
		r.keep(v.Bodies+"/"+name, content)
	}
	return v
}

type expect format.Expect

// verified expects that exactly these values are proven.
func verified(proven doc) expect {
	e := expect{Verdict: check.VerdictVerified}
	if len(proven) > 0 {
		e.Proven = map[string]canon.Value{}
	}
	for name, value := range proven {
		e.Proven[name] = must(canon.Marshal(value))
	}
	return e
}

func malformed(reason check.Reason) expect {
	return expect{Verdict: check.VerdictMalformed, Reason: reason}
}

func incomplete(reason check.Reason) expect {
	return expect{Verdict: check.VerdictIncomplete, Reason: reason}
}

// failed expects that this is the first check to fail. With no reason, any will do.
func failed(name check.Name, reason check.Reason) expect {
	return expect{
		Verdict: check.VerdictFailed,
		Reason:  reason,
	}.and(strings.TrimSuffix(fmt.Sprintf("%s=fail:%s", name, reason), ":"))
}

// unavailable expects that no check fails, and this is the first that cannot be decided.
func unavailable(name check.Name, reason check.Reason) expect {
	return incomplete(reason).and(fmt.Sprintf("%s=unavailable:%s", name, reason))
}

// and adds checks, each written as name=status or name=status:reason.
func (e expect) and(checks string) expect {
	before := e.Checks
	e.Checks = map[check.Name]string{}
	maps.Copy(e.Checks, before)
	for word := range strings.FieldsSeq(checks) {
		name, want, _ := strings.Cut(word, "=")
		e.Checks[check.Name(name)] = want
	}
	return e
}

func (e expect) at(witnessed time.Time) expect {
	e.WitnessedAt = witnessed
	return e
}

func (e expect) by(issuer string) expect {
	e.Issuer = issuer
	return e
}

func (e expect) class(failureClass string) expect {
	e.FailureClass = failureClass
	return e
}
