// Package run shows that a list of proofs is all the calls that a recorder listed
// under a run. The issuer signs a [Checkpoint] of the list while it grows, and
// witnesses date each one, so that not even the issuer can drop a call later
// without it showing.
//
// A run file holds the checkpoints, steps and bodies of one or more runs. A [Writer]
// writes one; most programs leave that to package issue.
package run
