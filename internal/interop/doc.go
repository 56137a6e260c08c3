// Package interop holds the test that anchors proofs with Sigstore's own
// timestamp-server and rekor-server. It runs on Linux, and needs:
//
//   - timestamp-server, rekor-server, trillian_log_server and trillian_log_signer on PATH;
//   - the URL of a PostgreSQL server in PROOFKIT_TEST_POSTGRES;
//   - the path of Trillian's storage/postgresql/schema/storage.sql in PROOFKIT_TEST_TRILLIAN_SCHEMA;
//   - leave to make a network namespace, as root or through a user namespace.
package interop
