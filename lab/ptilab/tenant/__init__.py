"""What a tenant can learn of a machine without a hypervisor: `check`, and `estimate`.

Each reader in `formats` turns its part of a text into clues (`evidence`), and `machines` weighs
them into one `Description`. `this_machine` feeds the running machine through the same readers.
`beside` sets a guest beside its host, and `changes` beside its earlier self. `assessment` sorts the
flaws, with the knowledge in `x86`. From that `requirements` makes a gate, `request` works out the
CPU setting, `advice` and `ticket` put it into words, and `findings` prints it all.
"""
