"""What to boot: from options or a TOML file to a `Plan`. Nothing here starts a machine.

`from_toml` and `from_options` fill one `spec.Spec`; an option replaces the file's key of its name.
`planner` makes the plan of it: `expansion` multiplies the spec's values into configurations,
`comparisons` pairs them, and `host_pti` adds the host's own PTI state. What can be varied is the
business of `factors`, a module each. `order` puts a plan's boots in the order of a seed, and
`batches` says which of them are alive together.

`options` declares the command line, and `values` and `host_names` check single values.
"""
