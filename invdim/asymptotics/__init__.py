"""How the counts grow: laws, sharp formulas, and estimates to many digits."""
