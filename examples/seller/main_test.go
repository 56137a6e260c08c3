package main

func Example() {
	main()
	// Output:
	// order-1: paid
	// order-1, with the proof of a retry: refused: paid already
	// order-2, with the proof of order-1: refused: the check "expected" failed
	// order-2, which got HTTP 500: refused: the check "expected" failed
}
