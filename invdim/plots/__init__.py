"""Figures of counts, rates and patterns."""
