// Built together with split.go, this makes it a program that uses cgo.
package main

// static int one(void) { return 1; }
import "C"

func init() {
	sink = uint64(C.one())
}
