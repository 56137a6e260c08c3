package contracttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/internal/verdict"
)

func must[T any](value T, err error) T { return prooftest.Must(value, err) }

func inRepo(path string) string { return filepath.Join(testenv.Root(), filepath.FromSlash(path)) }

// reportSchema is compiled once, which also checks it against the meta-schema of its draft.
var reportSchema = sync.OnceValue(func() *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	return compiler.MustCompile(inRepo("docs/report.schema.json"))
})

func validateReport(line []byte) error {
	report, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
	if err != nil {
		return err
	}
	return reportSchema().Validate(report)
}

// An outline is the part of a schema that names things.
type outline struct {
	Description string
	Const       json.RawMessage
	OneOf       []outline
	Required    []string
	Properties  map[string]outline
	Defs        map[string]outline `json:"$defs"`
}

func readOutline(t *testing.T) (o outline) {
	t.Helper()
	if err := json.Unmarshal(must(os.ReadFile(inRepo("docs/report.schema.json"))), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// choices returns the description of each constant in a oneOf.
func (o outline) choices() map[string]string {
	described := map[string]string{}
	for _, choice := range o.OneOf {
		described[must(strconv.Unquote(string(choice.Const)))] = choice.Description
	}
	return described
}

// constants returns the string constants of package check, under the name of
// the definition that should list them.
func constants() map[string][]string {
	byDef := map[string][]string{}
	for _, path := range must(filepath.Glob(inRepo("check/*.go"))) {
		for _, decl := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)).Decls {
			block, ok := decl.(*ast.GenDecl)
			if !ok || block.Tok != token.CONST || strings.HasSuffix(path, "_test.go") {
				continue
			}
			for _, s := range block.Specs {
				constant := s.(*ast.ValueSpec)
				if constant.Type == nil {
					continue
				}
				def, value := strings.ToLower(fmt.Sprint(constant.Type)),
					must(strconv.Unquote(constant.Values[0].(*ast.BasicLit).Value))
				switch {
				case def != "reason":
				case strings.Contains(block.Doc.Text(),
					"malformed"): // no check has these, so no status tells them apart
					def = "malformed_reason"
				default:
					def = string(verdict.Because(check.NameSignature, check.Reason(value), "").Status) + "_reason"
				}
				byDef[def] = append(byDef[def], value)
			}
		}
	}
	return byDef
}

func sameSet(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	for _, name := range documented {
		if !slices.Contains(actual, name) {
			t.Errorf("%s: %q is documented, and was not found", what, name)
		}
	}
	for _, name := range actual {
		if !slices.Contains(documented, name) {
			t.Errorf("%s: %q is not documented", what, name)
		}
	}
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func TestSchemaListsTheConstants(t *testing.T) {
	defs, inCode := readOutline(t).Defs, constants()
	lists := []string{
		"kind", "verdict", "status", "name", "malformed_reason", "fail_reason", "unavailable_reason",
		"waiting_reason", "skipped_reason",
	}
	sameSet(t, "lists", lists, keys(inCode))
	for _, def := range lists {
		choices := defs[def].choices()
		sameSet(t, def, keys(choices), inCode[def])
		for value, description := range choices {
			if description == "" {
				t.Errorf("%s %q has no description", def, value)
			}
		}
	}
	for verdict, description := range defs["verdict"].choices() {
		want := fmt.Sprintf("Exit code %d.",
			check.Verdict(verdict).ExitCode())
		if !strings.HasPrefix(description, want) {
			t.Errorf("%s is described as %q, want %q first", verdict, description, want)
		}
	}
}

func TestSchemaListsTheMembers(t *testing.T) {
	report := readOutline(t)
	for typ, o := range map[reflect.Type]outline{
		reflect.TypeFor[check.Report](): report,
		reflect.TypeFor[check.Result](): report.Defs["check"],
	} {
		var all, always []string
		for field := range typ.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			all = append(all, name)
			if !strings.Contains(options, "omit") {
				always = append(always, name)
			}
			if o.Properties[name].Description == "" {
				t.Errorf("%v: %s has no description", typ, name)
			}
		}
		sameSet(t, fmt.Sprint("members of ", typ), keys(o.Properties), all)
		sameSet(t, fmt.Sprint("required members of ", typ), o.Required, always)
	}

	signed := []string{"request_data", "response_data", "body", "public_key", "fingerprint"}
	for field := range spec.Every.All() {
		signed = append(signed, field.String())
	}
	sameSet(t, "proven", keys(report.Defs["signed_fields"].Properties), signed)
}
