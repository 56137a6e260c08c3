// Package systemtest tests the built commands from outside, while processes are
// killed, disks fill up and the database goes away. Its upstream counts what
// arrives, so a call that left no proof cannot go unnoticed.
//
// The tests run on Linux. They are left out under -short, and under -race, which would not reach the commands.
package systemtest
