// Spins in several goroutines that share two threads, so that the runtime keeps preempting them.
package main

// #include <unistd.h>
import "C"

import (
	"runtime"
	"sync"
)

var sink int

//go:noinline
func spin() {
	sum := 0
	for i := 0; i < 300000000; i++ {
		sum += i ^ sum
	}
	sink = sum
}

func main() {
	C.getpid()
	runtime.GOMAXPROCS(2)
	var all sync.WaitGroup
	for i := 0; i < 4; i++ {
		all.Add(1)
		go func() {
			spin()
			all.Done()
		}()
	}
	all.Wait()
}
