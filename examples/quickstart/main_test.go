package main

func Example() {
	main()
	// Output:
	// Just sealed: waiting
	// With its two witnesses: verified
	//   pass chain_hash
	//   pass disclosure
	//   pass signature
	//   pass batch_anchor
	//   pass timestamp
	//   pass transparency_log
	//   pass exchange
	// With another seller written into it: failed
	//   fail disclosure: opening_mismatch
	// Beside a response with another rate: failed
	//   fail exchange: body_mismatch
	// A run of 3 calls: verified
	// With the payment of 9000 taken out: failed
	//   fail complete: steps_mismatch
}
