package canon_test

import (
	"fmt"
	"log"

	"github.com/proofkit/proofkit/commit/canon"
)

func ExampleAppend() {
	form, err := canon.Append(nil, []byte(`{"total": 1E2, "count": 3, "city": "Orléans"}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", form)
	// Output: {"city":"Orl\u00e9ans","count":3,"total":100.0}
}

func ExampleMarshal() {
	value, err := canon.Marshal(map[string]any{"retries": 0, "amount": 0.0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", value)
	// Output: {"amount":0.0,"retries":0}
}
