"""Carries out a plan on this machine.

`request` settles or refuses all that can be known before anything starts, and `resume` what a
stored run may go on with. `lab.opened` is the one way to take the host: it checks it, builds what
`images` names, and gives a `Lab`, which starts machines and lends them `disks`. A
`boot.RunningBoot` is one such machine and its growing record; `failure` words what went wrong.

For a run, `schedule` says which boots and jobs are still needed, `runner` makes them in batches
and stores their records, and `experiment` is what happens to each batch. `one_time_boot` knows how
a host is booted into its other PTI state, and `progress` talks to the user meanwhile.
"""
