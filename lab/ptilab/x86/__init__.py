"""What is known of x86 CPUs: tables and pure functions.

`flaws` has one row for each CPU flaw. Against those rows `protection` reads what a kernel reports,
`affected` works out what it would report for a CPU, and `remedies` says who can change that.
`models` has the named CPU models, `identity` recognises one from inside a guest, `instructions`
names what it offers to programs, and `settings` writes it for each platform. `advice` holds the
sentences on PTI and PCID that several commands share.
"""
