"""Stable counts, by integrating the cycle counts out one at a time."""
