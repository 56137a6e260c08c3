// Package contracttest checks docs/report.schema.json against the output of the
// commands, and docs/openapi.yaml against the answers of the handlers. It is a
// module of its own, so that the validators are not dependencies of the library.
package contracttest
