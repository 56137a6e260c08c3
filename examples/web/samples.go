package main

import (
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
)

// A sampleFile is given to the page as if the visitor had dropped it.
type sampleFile struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// samples returns the files behind each of the page's sample buttons. Their issuer
// and witnesses are made up anew for each build, and the private keys are not kept.
func samples() map[string][]sampleFile {
	world := prooftest.NewWorld()
	trust := sampleFile{"sample-trust.json", prooftest.Must(world.Trust().MarshalJSON())}
	genuine := runtest.Open(world.Proof("3.1"), "seller", "timestamp")
	const other = "did:web:someone-else.example"
	edited := genuine.With("agent_identity", other).With("disclosed.agent_identity.value", other)

	issuer := runtest.NewIssuer(world)
	call := func(path, request, response string) runtest.Step {
		return issuer.Call(request, response, runtest.Doc{"target": "https://api.example.com/v1/" + path})
	}
	order := runtest.NewRun("sample purchase")
	issuer.Batch(order, runtest.Doc{"ended": "asked"},
		call("quote", `{"item": "steel bolts", "boxes": 400}`, `{"price_eur": 5200}`),
		call("approval", `{"spend_eur": 5200}`, `{"approved": false, "limit_eur": 2000}`),
		call("order", `{"item": "steel bolts", "boxes": 400}`, `{"order": "A-1042", "charged_eur": 5200}`))
	whole := runtest.FilesOf(order)

	// The refused approval is taken out, and the order takes its number.
	order.Steps = []runtest.Step{order.Steps[0], order.Steps[2]}

	return map[string][]sampleFile{
		"genuine":     {{"sample-genuine-proof.json", genuine.JSON()}, trust},
		"edited":      {{"sample-edited-proof.json", edited.JSON()}, trust},
		"run":         {{"sample-whole-run.zip", whole.ZIP()}, trust},
		"missingCall": {{"sample-run-with-a-call-taken-out.zip", runtest.FilesOf(order).ZIP()}, trust},
	}
}
