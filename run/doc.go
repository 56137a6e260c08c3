// Package run shows that a list of proofs is all the calls that a recorder listed
// under a run. The issuer signs a [Checkpoint] of the list while it grows, and
// witnesses date each one, so that not even the issuer can drop a call later
// without it showing.
//
// A run file holds the checkpoints, steps and bodies of one or more runs, as a ZIP
// file or a directory. [Verify] checks one, on all cores and without extracting it,
// and [Options.OnStep] receives each [Step] with its own report and its bodies. Most
// programs call that through package proofkit. A [Writer] writes a run file; most
// programs leave that to package issue.
//
// A verified run cannot show a call made around the recorder or under another run's
// name, one that the issuer left out before the list was witnessed, or that the run
// was not made wholly anew, which only its dates give away.
//
// A run file that one release writes is read by every later one.
package run
