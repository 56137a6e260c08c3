// Package vaulttest tests keys in a real HashiCorp Vault, by the plug-in and by Sigstore's provider.
// It is apart from the plug-in's module since "go install" refuses a module that has a replace directive.
package vaulttest
