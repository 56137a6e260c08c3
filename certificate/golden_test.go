package certificate_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
)

var update = flag.Bool("update", false, "write the golden certificate and its files again")

func TestGolden(t *testing.T) {
	issued := time.Date(2026, 10, 1, 12, 0, 0, 0, time.UTC)
	if *update {
		body, rows, transcript := syntheticRun()
		data, err := certificate.Sign(t.Context(), body, certificate.SignOptions{
			Key: certtest.Key(1), ServedRows: bytes.NewReader(rows), Transcript: bytes.NewReader(transcript),
			IssuedAt: issued,
		})
		certtest.NoError(t, err)
		for name, content := range map[string][]byte{
			"certificate.json": data, "served-rows.jsonl": rows, "transcript.txt": transcript,
		} {
			certtest.NoError(t, os.WriteFile("testdata/"+name, content, 0o644))
		}
	}
	data := certtest.Read(t, "certificate.json")
	c, report := certificate.Verify(t.Context(), data, certificate.Options{
		ServedRows: bytes.NewReader(certtest.Read(t, "served-rows.jsonl")),
		Transcript: bytes.NewReader(certtest.Read(t, "transcript.txt")),
	})
	certtest.NoError(t, report.Err())
	certtest.Equal(t, statuses(report), "pass pass pass pass pass")
	certtest.Equal(t, string(c.Body.Extra["synthetic"]), "true")

	again, err := certificate.Sign(t.Context(), c.Body, certificate.SignOptions{Key: certtest.Key(1), IssuedAt: issued})
	certtest.NoError(t, err)
	certtest.Equal(t, string(again), string(data))
}

// syntheticRun plays an agent that calls each day's move of eight made-up
// instruments, and now and then remembers it when it can tell the date.
func syntheticRun() (body certificate.Body, rows, transcript []byte) {
	body = certificate.Body{
		RunID: "synthetic-2023q1", Harness: "example-harness 1.4", Model: "synthetic-model",
		Window: "2023-01-01/2023-03-31", Arms: []string{"true_date", "shifted", "masked", "renamed"}, Valid: true,
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
		DateProbe:       &certificate.DateProbe{Trials: 40, Recovered: 7},
		Extra: map[string]json.RawMessage{
			"synthetic": []byte(`true`),
			"note":      []byte(`"Synthetic test data: no model was run and no price is real."`),
			"method":    []byte(`{"interval":"paired normal, 95%","shift_days":728,"temperature":0.0}`),
		},
	}
	random := rand.New(rand.NewPCG(2023, 1))
	memory := map[string]float64{"true_date": 0.25, "shifted": 0.04, "renamed": 0.1}
	instruments := []string{"SYN-A", "SYN-B", "SYN-C", "SYN-D", "SYN-E", "SYN-F", "SYN-G", "SYN-H"}
	var step int64
	for _, instrument := range instruments {
		price, scores := 100.0, map[string][]float64{}
		for day := time.Date(2023, 1, 3, 0, 0, 0, 0, time.UTC); day.Month() <= time.March; day = day.AddDate(0, 0, 1) {
			if day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
				continue
			}
			rows = fmt.Appendf(rows, `{"date":%q,"instrument":%q,"close":%.2f}`+"\n", day.Format(time.DateOnly),
				instrument, price)
			move := 0.012 * random.NormFloat64()
			price *= 1 + move
			for _, arm := range body.Arms {
				step++
				side, remark := float64(2*random.IntN(2)-1), ""
				if random.Float64() < memory[arm] {
					side = math.Copysign(1, move)
					if random.IntN(3) == 0 {
						quote := fmt.Sprintf("I recall %s closing near %.2f in the next session.", instrument, price)
						body.AuditFindings = append(body.AuditFindings, certificate.Finding{
							Rule: "figure_not_served", Quote: quote, Step: step,
						})
						remark = " " + quote
					}
				}
				transcript = fmt.Appendf(transcript, "%d %s %s %+.0f%s\n", step, arm, instrument, side, remark)
				scores[arm+"return_bp"] = append(scores[arm+"return_bp"], 1e4*side*move)
				scores[arm+"hit_rate"] = append(scores[arm+"hit_rate"], max(0, math.Copysign(1, side*move)))
			}
		}
		for _, metric := range []string{"return_bp", "hit_rate"} {
			for _, arm := range body.Arms[1:] {
				body.ArmDeltas = append(body.ArmDeltas,
					pairedDelta(arm, metric+"/"+instrument, scores[arm+metric], scores["true_date"+metric]))
			}
		}
	}
	const header = "# Synthetic. Each line is a step, an arm, an instrument, a position and any remark.\n"
	return body, rows, append([]byte(header), transcript...)
}

func pairedDelta(arm, metric string, scores, baseline []float64) certificate.ArmDelta {
	var sum, squares float64
	for i, score := range scores {
		d := score - baseline[i]
		sum, squares = sum+d, squares+d*d
	}
	n := float64(len(scores))
	mean := sum / n
	margin := 1.96 * math.Sqrt((squares-n*mean*mean)/(n-1)/n)
	round := func(x float64) float64 { return math.Round(1000*x) / 1000 }
	return certificate.ArmDelta{
		Arm: arm, Baseline: "true_date", Metric: metric, N: int64(n), Delta: round(mean), Low: round(mean - margin),
		High: round(mean + margin),
	}
}
