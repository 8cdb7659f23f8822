"""Plumbing that every layer may use: digits, numbers, checks, limits and progress."""
