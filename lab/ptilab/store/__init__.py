"""Run folders, which are all that reports and exports read.

`folder` writes and reads one: `run.json`, then a record for each boot. The classes in `model.py`
are the schema. Every file goes through `atomic`, so it is either whole or absent.

`fingerprint` says what two plans or two hosts must share before their rounds count as one series.
`--resume` asks it, and so does `merge`, which joins folders into a new one.
"""
