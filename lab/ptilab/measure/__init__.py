"""`ptilab measure`: repeats of workloads or of a user's command, on this machine alone.

`session` checks the request and runs the repeats. The lab's workloads run on the bench that
`local_bench` makes, and a user's command through `workloads.own_command`. `recorder` gathers the
results into the one boot record of a run folder, which `summary` words and `ptilab compare` reads.
"""
