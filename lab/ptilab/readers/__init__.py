"""Turns what benchmarks print, and what people type, into measurements.

`pasted` cleans a file's text, and `outputs` decides which reader gets it. A reader claims a text
only on positive evidence of its format.

- Most tools print labelled lines. Each is a row in the table `formats`, which `labelled` follows.
- `fio`, `redis`, `hyperfine` (its JSON) and `times` have forms that a row cannot describe.
- A user's own numbers come from a table (`grid` finds its cells, `table` its results) or from a
  regular expression (`patterns`). `series` gives them their unit and direction.

All of them share `numbers`, `units` and `runs`.
"""
