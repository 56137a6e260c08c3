package main

func Example() {
	main()
	// Output:
	// Model: Yes, until 30 June.
	// The prompt and this answer: verified
	// The prompt and another answer: failed
}
