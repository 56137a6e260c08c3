package main

import "syscall"

func init() { dieWithTest = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
