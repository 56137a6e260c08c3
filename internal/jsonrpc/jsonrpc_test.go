package jsonrpc_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proofkit/proofkit/internal/jsonrpc"
)

func scan(text string) ([]jsonrpc.Message, bool, error) {
	return jsonrpc.Scan(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))))
}

func rpc(members string) string { return `{"jsonrpc":"2.0",` + members + `}` }

var outlines = map[string]string{
	"":                            "",
	" \t\r":                       "",
	"hello":                       "other",
	"\x00":                        "other",
	"[]":                          "other",
	"[1,2]":                       "other",
	`{"id":1,"error":"a log"}`:    "other",
	`{"jsonrpc":"2.0","id":1`:     "other",
	`{"jsonrpc":"2.0","id":"\`:    "other",
	rpc(`"id":1`):                 "other",
	rpc(`"id":1,"method":2`):      "other",
	rpc(`"method":"a",`):          "other",
	rpc(`"method":"a"`) + " x":    "other",
	rpc(`"method":"a"`) + "\x00":  "other",
	rpc(`"method":"a"`):           "notification a",
	"\ufeff" + rpc(`"result":{}`): "response",

	rpc(`"id":null,"method":"a"`):                                    "request null a",
	rpc(`"id":0,"result":{"x":NaN,"method":"a"}`):                    "response 0",
	rpc(`"error":{"id":1}`):                                          "response",
	rpc(`"method":"a","\u006dethod":"b\/c"`):                         "notification b/c",
	rpc(`"method":"a` + "\xff" + `"`):                                "notification a\ufffd",
	rpc(`"params":{"x":{"name":"no"},"s":"\\"},"method":"a"`):        "notification a",
	rpc(`"params":["name"],"method":"a"`):                            "notification a",
	rpc(`"params":{"s":"}\"]","name":"t"},"method":"a"`):             "notification a t",
	rpc(`"params":{"name":"t"},"params":{},"method":"a"`):            "notification a",
	rpc(`"method":"a","params":{"uri":"db://u:p@h/x@y?k=v"}`):        "notification a db://h/x@y",
	rpc(`"method":"resources/read","params":{"uri":"u","name":"n"}`): "notification resources/read u",
	rpc(`"method":"a","params":{"uri":"file:///a b#part"}`):          "notification a file:///a b",
	rpc(`"method":"` + strings.Repeat("m", 9000) + `"`):              "notification " + strings.Repeat("m", 512) + "...",
	"[ " + rpc(`"id":"x","method":"a"`) + " , 5 ]":                   `array; request "x" a; other`,
	"[" + rpc(`"id":1,"result":1`) + "," + rpc(`"id":2`) + "]":       "array; response 1; other",
}

func TestScan(t *testing.T) {
	kinds := []string{"other", "request", "notification", "response"}
	for text, want := range outlines {
		messages, isArray, err := scan(text)
		var parts []string
		if isArray {
			parts = append(parts, "array")
		}
		for _, m := range messages {
			words := []string{kinds[m.Kind], string(m.ID.JSON), m.Method, m.Name}
			parts = append(parts, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
		}
		if got := strings.Join(parts, "; "); err != nil || got != want {
			t.Errorf("%.80q: got %.80q, %v; want %.80q", text, got, err, want)
		}
	}
}

func TestIDsAreEqualByTypeAndValue(t *testing.T) {
	long := `"` + strings.Repeat("x", 10_000)
	groups := [][]string{
		{`1`, `1.0`, `10e-1`}, {`"1"`, `"\u0031"`}, {`0`, `-0`}, {`-1`}, {`null`}, {`"null"`}, {`""`},
		{`9007199254740992`}, {`9007199254740993`}, {`1e999999999999`}, {`"\ud800"`}, {`"\ud801"`},
		{long + `a"`}, {long + `b"`},
	}
	groupOf := map[string]int{}
	for n, group := range groups {
		for _, id := range group {
			messages, _, _ := scan(rpc(`"result":0,"id":` + id))
			groupOf[messages[0].ID.Key] = n
		}
		if len(groupOf) != n+1 {
			t.Fatalf("%.40q do not add exactly one key", group)
		}
	}
}

func TestArrayLimit(t *testing.T) {
	array := func(element string, n int) string { return "[" + strings.Repeat(element+",", n-1) + element + "]" }
	if messages, _, _ := scan(array(rpc(`"method":"a"`), jsonrpc.MaxMessages)); len(messages) != jsonrpc.MaxMessages {
		t.Errorf("at the limit: %d messages", len(messages))
	}
	if _, _, err := scan(array(rpc(`"method":"a"`), jsonrpc.MaxMessages+1)); !errors.Is(err, jsonrpc.ErrTooMany) {
		t.Errorf("past the limit: %v", err)
	}
	if messages, _, err := scan(array("1", jsonrpc.MaxMessages+1)); err != nil || len(messages) != 1 {
		t.Errorf("an array that is not JSON-RPC: %d messages, %v", len(messages), err)
	}
}

func TestMemoryDoesNotGrowWithTheText(t *testing.T) {
	text := rpc(fmt.Sprintf(`"result":["%s",%s%s],"id":7`,
		strings.Repeat("x", 16<<20), strings.Repeat("[", 1<<20), strings.Repeat("]", 1<<20)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	messages, _, err := scan(text)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || string(messages[0].ID.JSON) != "7" || used > 1<<20 {
		t.Errorf("got %v, %v, with %d bytes allocated", messages, err, used)
	}
}

// FuzzScan compares Scan with encoding/json on what that can read.
func FuzzScan(f *testing.F) {
	for text := range outlines {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		messages, isArray, err := scan(text)
		if errors.Is(err, jsonrpc.ErrTooMany) {
			return
		}
		for _, m := range messages {
			if m.Start >= m.End || m.End > int64(len(text)) || !utf8.ValidString(m.Method+m.Name) {
				t.Fatalf("bad message %+v", m)
			}
		}
		if !json.Valid([]byte(text)) {
			return
		}
		var elements []json.RawMessage
		_ = json.Unmarshal([]byte(text), &elements)
		wantArray := slices.ContainsFunc(elements, func(e json.RawMessage) bool { return kindOf(e) != jsonrpc.Other })
		if !wantArray {
			elements = []json.RawMessage{json.RawMessage(strings.TrimSpace(text))}
		}
		if err != nil || isArray != wantArray || len(messages) != len(elements) {
			t.Fatalf("got %+v, %v, %v; want %q", messages, isArray, err, elements)
		}
		for i, m := range messages {
			if m.Kind != kindOf(elements[i]) || strings.TrimSpace(text[m.Start:m.End]) != string(elements[i]) {
				t.Errorf("got %+v for %s", m, elements[i])
			}
		}
	})
}

func kindOf(message json.RawMessage) jsonrpc.Kind {
	var members map[string]json.RawMessage
	var version string
	_ = json.Unmarshal(message, &members)
	_ = json.Unmarshal(members["jsonrpc"], &version)
	hasMethod := strings.HasPrefix(string(members["method"]), `"`)
	switch {
	case version != "2.0":
	case hasMethod && members["id"] == nil:
		return jsonrpc.Notification
	case hasMethod:
		return jsonrpc.Request
	case members["result"] != nil || members["error"] != nil:
		return jsonrpc.Response
	}
	return jsonrpc.Other
}
