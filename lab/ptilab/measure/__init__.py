"""`ptilab measure`: this machine alone."""
