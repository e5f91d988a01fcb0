// Writes a heap profile of itself, with every allocation in it, to standard output.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [101][]byte

//go:noinline
func hoard() {
	for i := range kept {
		kept[i] = make([]byte, 4096)
	}
}

func main() {
	runtime.MemProfileRate = 1
	hoard()
	runtime.GC()
	pprof.WriteHeapProfile(os.Stdout)
}
