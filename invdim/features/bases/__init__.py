"""The monomial, Hermite and homomorphism bases."""
