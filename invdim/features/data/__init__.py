"""Samples in, arrays out."""
