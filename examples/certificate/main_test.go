package main

func Example() {
	main()
	// Output:
	// the model recovered the date in 1 of 20 trials
	// the certificate is verified, and recorded_run is a pass
	// the row of example-lab is listed
	// 2023-01-01/2023-03-31 shifted,true_date: 1 of 5 listed, 1 of 3 keys, quorum false
}
