"""The numerics of Y_i = mean over j != i of phi(X_i A X_j), with phi and A both unknown."""
