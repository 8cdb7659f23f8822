"""The public counts: queries, their lookup and resuming, closed forms and tables."""
