package check

// A Reason is the class of an outcome other than a pass. Reasons are stable,
// so programs may branch on them, and each goes with one status.
type Reason string

// Why a document is malformed.
const (
	ReasonUnreadable         Reason = "unreadable"          // the input could not be read
	ReasonNotJSON            Reason = "not_json"            // empty, an HTML page, or broken JSON
	ReasonNotAProof          Reason = "not_a_proof"         // JSON of some other kind, such as an API's error
	ReasonDuplicateMember    Reason = "duplicate_member"    // an object has one name twice
	ReasonInvalidMember      Reason = "invalid_member"      // a member is missing, or has the wrong type or spelling
	ReasonUnsupportedVersion Reason = "unsupported_version" // spec_version is not a known label
	ReasonTooLarge           Reason = "too_large"           // over a limit of size
	ReasonTooDeep            Reason = "too_deep"            // over a limit of nesting
	ReasonInvalidDisclosure  Reason = "invalid_disclosure"  // the disclosure file is unusable
	ReasonProofNotFound      Reason = "proof_not_found"     // the issuer has no proof of that id
	ReasonWrongProof         Reason = "wrong_proof"         // the issuer answered with another proof

	ReasonInvalidZIP     Reason = "invalid_zip"      // a ZIP file is damaged, or can be read in two ways
	ReasonInvalidRunFile Reason = "invalid_run_file" // an entry is missing, or has no place in a run file
	ReasonNotACheckpoint Reason = "not_a_checkpoint" // a listed proof's request_data is not a checkpoint
)

// Why a check failed.
const (
	ReasonChainMismatch      Reason = "chain_mismatch"        // the chain hash is not that of its inputs
	ReasonVersionMismatch    Reason = "version_mismatch"      // the proof's parts are not those of its spec_version
	ReasonUncommittedField   Reason = "uncommitted_field"     // a field is stated or opened, and has no commitment
	ReasonAmbiguousField     Reason = "ambiguous_field"       // a concatenated field lacks the shape that fixes its bounds
	ReasonOpeningMismatch    Reason = "opening_mismatch"      // a nonce and value do not give their commitment
	ReasonCopyMismatch       Reason = "copy_mismatch"         // a plain copy differs from the bound value
	ReasonDataMismatch       Reason = "data_mismatch"         // request_data or response_data has another hash
	ReasonBadSignature       Reason = "bad_signature"         // the signature is not the key's
	ReasonKeyMismatch        Reason = "key_mismatch"          // the key and the key id disagree
	ReasonKeyOutsideWindow   Reason = "key_outside_window"    // a key was used when it was not valid
	ReasonDatedAfterWitness  Reason = "dated_after_witness"   // the stated time cannot precede the witnessed one
	ReasonPathMismatch       Reason = "path_mismatch"         // the audit path does not lead to the batch root
	ReasonBadToken           Reason = "bad_token"             // the timestamp token is unreadable or not genuine
	ReasonWitnessOfOtherHash Reason = "witness_of_other_hash" // the token or log entry is about something else
	ReasonBadEntry           Reason = "bad_entry"             // the log entry is not genuine
	ReasonEntryMismatch      Reason = "entry_mismatch"        // uuid, log_index or integrated_time is not the entry's
	ReasonBodyMismatch       Reason = "body_mismatch"         // the request or response is not the one recorded
	ReasonDigestMismatch     Reason = "digest_mismatch"       // a certificate's body is not the one digested
	ReasonReceiptMismatch    Reason = "receipt_mismatch"      // a certificate's receipt is for another body
	ReasonFileMismatch       Reason = "file_mismatch"         // a file is not the one that the certificate names
	ReasonNotAsExpected      Reason = "not_as_expected"       // a proven value is not the one that the caller expects

	ReasonCheckpointUnproven Reason = "checkpoint_unproven" // a listed proof does not prove that it is a checkpoint
	ReasonCheckpointConflict Reason = "checkpoint_conflict" // two checkpoints share a number, or name one run differently
	ReasonIssuerMismatch     Reason = "issuer_mismatch"     // the proofs of a run file have more than one issuer
	ReasonStepsMismatch      Reason = "steps_mismatch"      // a run's steps are not those that its checkpoints list
)

// Why a check is unavailable, or a document incomplete.
const (
	ReasonUnsigned          Reason = "unsigned"           // the proof has no signature
	ReasonUnknownKey        Reason = "unknown_key"        // the signing key is not a trusted one
	ReasonKeyTimeUnknown    Reason = "key_time_unknown"   // no witness shows that the key was valid when it signed
	ReasonIdentityUnopened  Reason = "identity_unopened"  // an anchored 3.1 proof leaves identity fields closed
	ReasonUnknownAuthority  Reason = "unknown_authority"  // the token's signer is not a trusted one
	ReasonUnknownLog        Reason = "unknown_log"        // the entry's log is not a trusted one
	ReasonUnknownSubmitter  Reason = "unknown_submitter"  // the entry was logged with a key that is not the issuer's
	ReasonLogUnreachable    Reason = "log_unreachable"    // the log gave no usable answer
	ReasonEntryNotFound     Reason = "entry_not_found"    // the log answered 404, which nobody signs
	ReasonIssuerUnreachable Reason = "issuer_unreachable" // the issuer gave no usable answer
	ReasonHashUnopened      Reason = "hash_unopened"      // the proof does not show which exchange it is about
	ReasonSignerNotNamed    Reason = "signer_not_named"   // the caller did not name the certificate's key
	ReasonTooFewWitnesses   Reason = "too_few_witnesses"  // fewer witnesses passed than were asked for

	ReasonUnsupportedWitness Reason = "unsupported_witness" // the token or entry has a form that cannot be checked
	ReasonBodyMissing        Reason = "body_missing"        // a body that was to be compared is not there
	ReasonNotProven          Reason = "not_proven"          // an expected value is not one that the proof proves
	ReasonCancelled          Reason = "cancelled"           // the caller's context ended during the check

	ReasonRunNotEnded   Reason = "run_not_ended"  // the run is open, or its tail was cut off
	ReasonStepsWithheld Reason = "steps_withheld" // a step is withheld or closed
	ReasonFixedLate     Reason = "fixed_late"     // a run's list went unwitnessed for longer than the caller allows
)

// ReasonBatchPending is why a check is waiting.
const ReasonBatchPending Reason = "batch_pending"

// Why a check is skipped.
const (
	ReasonNotPresent     Reason = "not_present"     // the document has no such part, or the caller gave no such file
	ReasonFieldsWithheld Reason = "fields_withheld" // a public view from before 3.0 cannot be recomputed
	ReasonOffline        Reason = "offline"         // the log entry would have to be fetched
	ReasonBatchFailed    Reason = "batch_failed"    // the batch's witnesses say nothing about this proof

	ReasonWithheldAllowed   Reason = "withheld_allowed"    // steps or bodies are held back, as the caller allows
	ReasonProofsNotVerified Reason = "proofs_not_verified" // a run's checkpoints or steps did not pass
)

// Status returns the status of a check that did not pass for this reason.
func (r Reason) Status() Status {
	switch r {
	case ReasonUnsigned, ReasonUnknownKey, ReasonKeyTimeUnknown, ReasonIdentityUnopened,
		ReasonUnknownAuthority, ReasonUnknownLog, ReasonUnknownSubmitter, ReasonLogUnreachable, ReasonEntryNotFound,
		ReasonIssuerUnreachable, ReasonHashUnopened, ReasonSignerNotNamed, ReasonTooFewWitnesses,
		ReasonUnsupportedWitness, ReasonBodyMissing, ReasonNotProven, ReasonCancelled,
		ReasonRunNotEnded, ReasonStepsWithheld, ReasonFixedLate:
		return StatusUnavailable
	case ReasonBatchPending:
		return StatusWaiting
	case ReasonNotPresent, ReasonFieldsWithheld, ReasonOffline, ReasonBatchFailed,
		ReasonWithheldAllowed, ReasonProofsNotVerified:
		return StatusSkipped
	default:
		return StatusFail
	}
}
