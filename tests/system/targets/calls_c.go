// C code runs on the thread's stack, and its Go callers on another.
package main

// #include <stdlib.h>
// void *volatile kept;
// __attribute__((noinline)) void keep(int size) { kept = malloc(size); }
import "C"

//go:noinline
func callC() {
	C.keep(1009)
}

func main() {
	for i := 0; i < 101; i++ {
		callC()
	}
}
