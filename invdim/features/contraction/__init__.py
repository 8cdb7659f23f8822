"""The plan of array operations for homomorphism sums, and running it."""
