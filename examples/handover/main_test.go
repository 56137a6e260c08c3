package main

func Example() {
	main()
	// Output:
	// The proof is verified, and its issuer is the buyer.
	//   seller: proven to be supplier.example.com
	//   transaction_id: not opened
	//   request_hash: not opened
	//   response_hash: not opened
	// The order number is in the document: false
}
