"""Sources, cutoffs and regimes: what a number of samples buys."""
