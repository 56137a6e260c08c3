package contracttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
)

func init() {
	openapi3filter.RegisterBodyDecoder("application/timestamp-reply", openapi3filter.FileBodyDecoder)
}

// A contract sends requests to a server, checks both sides against the OpenAPI
// file, and notes which of its responses occurred.
type contract struct {
	*testing.T
	doc    *openapi3.T
	router routers.Router
	server *httptest.Server
	seen   []string // as "GET /path 200"
	codes  []string // of errors
}

// A call is a request, and what it must get.
type call struct {
	target string // as "GET /path?query"
	header string // as "Name: value"
	body   []byte
	// invalid says that the file forbids the request.
	invalid bool

	status int
	code   string
}

// An answer is a response, with the request as the file sees it.
type answer struct {
	request *openapi3filter.RequestValidationInput
	status  int
	header  http.Header
	body    []byte
}

func newContract(t *testing.T, handler http.Handler) *contract {
	doc := must(openapi3.NewLoader().LoadFromFile(inRepo("docs/openapi.yaml")))
	if err := doc.Validate(t.Context(), openapi3.EnableSchemaFormatValidation()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &contract{T: t, doc: doc, router: must(gorillamux.NewRouter(doc)), server: server}
}

func (c *contract) request(k call) *http.Request {
	method, path, _ := strings.Cut(k.target, " ")
	req := must(http.NewRequestWithContext(c.Context(), method, c.server.URL+path, bytes.NewReader(k.body)))
	if name, value, ok := strings.Cut(k.header, ": "); ok {
		req.Header.Set(name, value)
	}
	if k.body != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	return req
}

// send makes a call, and looks only at its status.
func (c *contract) send(k call) answer {
	c.Helper()
	resp, err := c.server.Client().Do(c.request(k))
	if err != nil {
		c.Fatal(err)
	}
	defer resp.Body.Close()
	a := answer{status: resp.StatusCode, header: resp.Header, body: must(io.ReadAll(resp.Body))}
	if a.status != k.status {
		c.Fatalf("%s: status %d, want %d: %s", k.target, a.status, k.status, a.body)
	}
	return a
}

// do makes a call, and checks it and its answer against the file.
func (c *contract) do(k call) answer {
	c.Helper()
	a, req := c.send(k), c.request(k)
	route, params, err := c.router.FindRoute(req)
	if err != nil { // the file gives the answer to an unlisted method under GET
		req.Method = http.MethodGet
		if route, params, err = c.router.FindRoute(req); err != nil || a.status != http.StatusMethodNotAllowed {
			c.Fatalf("%s is not documented, and got %d", k.target, a.status)
		}
	}
	a.request = &openapi3filter.RequestValidationInput{
		Request: req, Route: route, PathParams: params, Options: &openapi3filter.Options{AuthenticationFunc: hasKey},
	}
	err = openapi3filter.ValidateRequest(c.Context(), a.request)
	if (err != nil) != k.invalid && a.status != http.StatusMethodNotAllowed {
		c.Errorf("%s: want invalid=%t, and the file says: %v", k.target, k.invalid, err)
	}
	if err := c.validate(a); err != nil {
		c.Fatalf("%s: %v", k.target, err)
	}
	if a.status >= http.StatusBadRequest {
		var refusal struct{ Error struct{ Code string } }
		described := *route.Operation.Responses.Status(a.status).Value.Description
		err := json.Unmarshal(a.body, &refusal)
		if err != nil || refusal.Error.Code != k.code || !strings.Contains(described, "`"+k.code+"`") {
			c.Errorf("%s: want the code %q in both %s and %q", k.target, k.code, a.body, described)
		}
		c.codes = append(c.codes, k.code)
	}
	c.seen = append(c.seen, fmt.Sprint(route.Method, " ", route.Path, " ", a.status))
	return a
}

func (c *contract) validate(a answer) error {
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: a.request, Status: a.status, Header: a.header,
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	return openapi3filter.ValidateResponse(c.Context(), input.SetBodyBytes(a.body))
}

// everyMethod tries a path with HEAD, and with each method that the file does not list for it.
func (c *contract) everyMethod(path, header string) {
	c.Helper()
	c.send(call{target: "HEAD " + path, header: header, status: http.StatusOK})
	route, _, _ := c.router.FindRoute(c.request(call{target: "GET " + path}))
	for _, method := range []string{
		http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions,
	} {
		switch k := (call{target: method + " " + path, header: header}); {
		case route.PathItem.GetOperation(method) == nil:
			k.status, k.code = http.StatusMethodNotAllowed, "method_not_allowed"
			c.do(k)
		case method == http.MethodOptions:
			k.status = http.StatusNoContent
			c.do(k)
		}
	}
}

// noRoute tries a path that the file lacks. Its 404 must fit the named schema.
func (c *contract) noRoute(path, schema string) {
	c.Helper()
	var refusal map[string]any
	body := c.send(call{target: "GET " + path, status: http.StatusNotFound}).body
	if err := json.Unmarshal(body, &refusal); err != nil || !bytes.Contains(body, []byte(`"not_found"`)) {
		c.Fatalf("%s: want the code not_found in %s", path, body)
	}
	if err := c.doc.Components.Schemas[schema].Value.VisitJSON(refusal); err != nil {
		c.Errorf("%s: %v", path, err)
	}
	c.codes = append(c.codes, "not_found")
}

// covered fails unless each response under a tag, and each code of its schema for errors, has occurred.
func (c *contract) covered(tag, schema string) {
	c.Helper()
	var responses, codes []string
	for path, item := range c.doc.Paths.Map() {
		for method, operation := range item.Operations() {
			if tags := fmt.Sprint(operation.Tags); tags != "[issuer]" && tags != "[registry]" {
				c.Fatalf("%s %s has the tags %s, so no test covers it", method, path, tags)
			}
			for status := range operation.Responses.Map() {
				if operation.Tags[0] == tag {
					responses = append(responses, method+" "+path+" "+status)
				}
			}
		}
	}
	for _, code := range c.doc.Components.Schemas[schema].Value.Properties["error"].Value.Properties["code"].Value.Enum {
		codes = append(codes, fmt.Sprint(code))
	}
	sameSet(c.T, "responses", responses, c.seen)
	sameSet(c.T, "error codes", codes, c.codes)
}

// hasKey reports whether a request has the header of a security scheme.
func hasKey(_ context.Context, in *openapi3filter.AuthenticationInput) error {
	name := in.SecurityScheme.Name
	if in.SecurityScheme.Type == "http" {
		name = "Authorization"
	}
	if in.RequestValidationInput.Request.Header.Get(name) == "" {
		return errors.New("no " + name)
	}
	return nil
}
