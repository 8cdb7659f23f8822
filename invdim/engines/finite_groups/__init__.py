"""Molien's sum for a group that is given by generators."""
