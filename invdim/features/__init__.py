"""Evaluates the polynomials of patterns on data, and their gradients."""
