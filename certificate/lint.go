package certificate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

// The checks in this file are for signing alone. [Verify] must go on accepting what was signed without them.

// maxFaults bounds the faults that are listed for one body, and also its warnings.
const maxFaults = 100

// A BodyError lists everything that keeps a body from being signed.
type BodyError struct {
	// Faults each name a member, as in body.arm_deltas.0.n. There are at most 100.
	Faults []error
	// More says that there are faults beyond those.
	More bool
}

// Error names the faults.
func (e *BodyError) Error() string {
	texts := make([]string, len(e.Faults))
	for n, fault := range e.Faults {
		texts[n] = fault.Error()
	}
	if e.More {
		texts = append(texts, "and more")
	}
	return strings.Join(texts, "; ")
}

// Unwrap returns the faults.
func (e *BodyError) Unwrap() []error { return e.Faults }

// A linter collects the faults of a body, and warns of what is allowed but looks like a mistake.
type linter struct {
	BodyError
	onWarning func(string) // may be nil
	warnings  int
	unread    []string // the paths of the members that have no value to check
}

func (l *linter) err() error {
	if len(l.Faults) == 0 {
		return nil
	}
	return &l.BodyError
}

func (l *linter) add(fault error) {
	if len(l.Faults) == maxFaults {
		l.More = true
		return
	}
	l.Faults = append(l.Faults, fault)
}

// wasRead reports whether all these members have values. One that has none is zero, and has a fault already.
func (l *linter) wasRead(paths ...string) bool {
	return !l.More && !slices.ContainsFunc(paths, func(path string) bool {
		return slices.ContainsFunc(l.unread, func(unread string) bool { return isWithin(path, unread) })
	})
}

func isWithin(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.')
}

func (l *linter) fault(path, format string, args ...any) {
	if l.wasRead(path) {
		l.add(jsonio.Invalid(path, format, args...))
	}
}

func (l *linter) warn(path, format string, args ...any) {
	if l.onWarning != nil && l.warnings < maxFaults && l.wasRead(path) {
		l.warnings++
		l.onWarning(path + ": " + fmt.Sprintf(format, args...))
	}
}

// checkJSON checks a body that is well-formed JSON, apart from its "files", which signing fills in.
func (l *linter) checkJSON(body []byte) {
	text := slices.Concat([]byte(`{"body":`), body, []byte("}")) // so that each path starts as in a certificate
	r := &jsonio.Reader{Dec: jsontext.NewDecoder(bytes.NewBuffer(text), jsonio.Lenient)}
	r.OnFault = func(fault *json.SemanticError) {
		path := strings.Join(slices.Collect(fault.JSONPointer.Tokens()), ".")
		if !isWithin(path, "body.files") && l.wasRead(path) {
			l.add(jsonio.Explain(text, fault))
			l.unread = append(l.unread, path)
		}
	}
	var b Body
	for range r.Members() {
		b.read(r)
	}
	l.check(&b)
}

func (l *linter) check(b *Body) {
	for path, fault := range b.brokenRules() {
		if l.wasRead(path) {
			l.add(fault)
		}
	}
	l.checkDeltas(b)
	l.checkFinite("body.positive_control.score", b.PositiveControl.Score)
	if probe := b.DateProbe; probe != nil {
		const trials, recovered = "body.date_probe.trials", "body.date_probe.recovered"
		l.checkCount(trials, probe.Trials)
		l.checkCount(recovered, probe.Recovered)
		if probe.Recovered > probe.Trials && probe.Trials >= 0 && l.wasRead(trials) {
			l.fault(recovered, "is %d, which is more than the %d trials", probe.Recovered, probe.Trials)
		}
	}
	for n, finding := range b.AuditFindings {
		l.checkCount(fmt.Sprintf("body.audit_findings.%d.step", n), finding.Step)
	}
	if b.Valid && len(b.InvalidReasons) > 0 {
		l.warn("body.valid", "is true, though there are invalid_reasons")
	}
	l.checkCell(b)
	l.checkSpelling(b)
}

func (l *linter) checkDeltas(b *Body) {
	arms := make(map[string]bool, len(b.Arms))
	for _, arm := range b.Arms {
		arms[arm] = true
	}
	checkArm := func(path, arm string) {
		if !arms[arm] && len(arms) > 0 {
			l.fault(path, "%s is not one of the arms", safetext.Quote(arm))
		}
	}
	for n, d := range b.ArmDeltas {
		at := fmt.Sprintf("body.arm_deltas.%d.", n)
		checkArm(at+"arm", d.Arm)
		checkArm(at+"baseline", d.Baseline)
		l.checkCount(at+"n", d.N)
		l.checkFinite(at+"delta", d.Delta)
		l.checkFinite(at+"low", d.Low)
		l.checkFinite(at+"high", d.High)
		switch {
		case !l.wasRead(at+"low", at+"high"):
		case d.Low > d.High:
			l.fault(at+"low", "is %v, which is above high, %v", d.Low, d.High)
		case d.Delta < d.Low || d.Delta > d.High: // rare, but a bootstrap can give that
			l.warn(at+"delta", "is %v, which is outside its interval from %v to %v", d.Delta, d.Low, d.High)
		}
		if d.Arm == d.Baseline && l.wasRead(at+"arm") {
			l.warn(at+"baseline", "is the arm itself")
		}
	}
}

func (l *linter) checkCount(path string, count int64) {
	if count < 0 {
		l.fault(path, "is %d, and cannot be negative", count)
	}
}

func (l *linter) checkFinite(path string, number float64) {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		l.fault(path, "is %v, which JSON cannot hold", number)
	}
}

// checkCell warns of a window or an arm that would hardly match anyone else's in a registry.
func (l *linter) checkCell(b *Body) {
	checkName := func(path, name string) {
		const effect = ", so a registry will count this run apart from those without it"
		if name != strings.TrimSpace(name) {
			l.warn(path, "%s starts or ends with a space"+effect, safetext.Quote(name))
		} else if strings.ContainsFunc(name, isInvisible) {
			l.warn(path, "%s has an invisible character or an unusual space"+effect, safetext.Quote(name))
		}
	}
	checkName("body.window", b.Window)
	if b.Window == "" {
		l.warn("body.window", "is empty")
	}
	first, last, _ := strings.Cut(strings.TrimSpace(b.Window), "/")
	start, startErr := time.Parse(time.DateOnly, first)
	end, endErr := time.Parse(time.DateOnly, last)
	if errors.Join(startErr, endErr) == nil && end.Before(start) {
		l.warn("body.window", "%s ends before it starts", safetext.Quote(b.Window))
	}
	seen := make(map[string]string, len(b.Arms))
	for _, arm := range b.Arms {
		checkName("body.arms", arm)
		folded := strings.ToLower(strings.TrimSpace(arm))
		if other, ok := seen[folded]; ok && other != arm {
			l.warn("body.arms", "%s and %s differ only in case or spaces", safetext.Quote(other), safetext.Quote(arm))
		}
		seen[folded] = arm
	}
}

func isInvisible(r rune) bool { return r != ' ' && unicode.In(r, unicode.Cf, unicode.Z) }

// checkSpelling warns of an unknown member that looks like an optional one that is
// absent. A misspelled member that is required is a fault, since that is missing.
func (l *linter) checkSpelling(b *Body) {
	absent := map[string]bool{
		"invalid_reasons": b.InvalidReasons == nil,
		"date_probe":      b.DateProbe == nil,
		"audit_findings":  b.AuditFindings == nil,
	}
	for _, name := range slices.Sorted(maps.Keys(b.Extra)) {
		for known, isAbsent := range absent {
			if isAbsent && withinEdits(strings.ToLower(name), known, 2) {
				l.warn("body", "%s will be signed as an unknown member; did you mean %q?", safetext.Quote(name), known)
			}
		}
	}
}

// withinEdits reports whether inserting, deleting or replacing at most n bytes turns a into b.
func withinEdits(a, b string, n int) bool {
	switch {
	case n < 0:
		return false
	case a == "" || b == "":
		return len(a)+len(b) <= n
	case a[0] == b[0]:
		return withinEdits(a[1:], b[1:], n)
	}
	return withinEdits(a[1:], b, n-1) || withinEdits(a, b[1:], n-1) || withinEdits(a[1:], b[1:], n-1)
}
