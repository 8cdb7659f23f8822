"""Lists the patterns themselves. It shares no code with `counting`, so each checks the other."""
