"""The `ptilab` command.

`main` holds the table of commands. It imports the chosen one, adds `--debug` to it, and turns an
error into a message and an exit code. `streams` first makes standard output safe to lose.

Each command is one module with `add_arguments(parser)` and `main(args) -> int`. It parses
arguments and prints. The logic lives in the packages below, where `pytest lab/` finds it too.
"""
