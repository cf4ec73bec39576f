"""`ptilab compare`: a user's own results, or machine, from before and after a change.

`inputs` loads what `--before` or `--after` names: run folders, tools' outputs (through `readers`)
and descriptions of the machine (through `tenant`). `pairing` decides which runs belong together,
and `comparison` turns the pairs into contrasts, with notes and warnings. `causes` says what changed
between the boots of run folders, and `machines` what changed between two descriptions.
"""
