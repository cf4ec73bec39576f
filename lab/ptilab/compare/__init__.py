"""`ptilab compare`: users' own runs, before and after."""
