// Spends three quarters of its time in heavy() and one in light(). Both are inlined into work(), and mix()
// into them. The tests know the numbers of these lines.
package main

var sink uint64

func mix(x uint64, n int) uint64 {
	for i := 0; i < n; i++ {
		x = x*x + 12345
	}
	return x
}

func heavy(x uint64, n int) uint64 {
	return mix(x, 3*n)
}

func light(x uint64, n int) uint64 {
	return mix(x, n)
}

//go:noinline
func work(n int) {
	sink = heavy(sink, n)
	sink = light(sink, n)
}

func main() {
	for i := 0; i < 12000; i++ {
		work(8000 + i%4000)
	}
}
