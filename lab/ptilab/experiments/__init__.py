"""A run as a pytest session: `pytest lab/` and `ptilab run` collect the test modules here.

`plugin` adds the options and gives the process its part: `here` for a run on this machine, or,
with --host, a `controller` and a `worker` for each host. `boots` makes each boot a test, whichever
machine runs it, and `display` prints a line for it. `budget` turns the gate into a test result,
and `ending` has the last word. What happens in a boot is in `ptilab.run.experiment`.
"""
