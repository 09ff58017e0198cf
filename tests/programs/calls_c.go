// Allocates through C, and then spins in a function that has no frame.
package main

/*
#include <stdlib.h>
__attribute__((noinline)) void allocate(void) { void *volatile block = malloc(123); free(block); }
*/
import "C"

var sink int

//go:noinline
func spin() {
	sum := 0
	for i := 0; i < 200000000; i++ {
		sum += i ^ sum
	}
	sink = sum
}

//go:noinline
func worker() {
	C.allocate()
	spin()
}

func main() {
	worker()
}
