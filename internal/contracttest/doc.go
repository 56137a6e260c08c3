// Package contracttest holds docs/report.schema.json against the output of the
// commands, and docs/openapi.yaml against the answers of the handlers. It is a
// module of its own, so that the validators are no dependency of the library.
package contracttest
