"""The experiments of the two papers, each with its controls."""
