"""`quicrig stack check`: tests an image against the contract, point by point."""
