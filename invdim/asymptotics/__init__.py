"""How the counts grow: the paper's laws, and close estimates."""
