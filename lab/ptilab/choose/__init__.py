"""`ptilab choose`: one CPU model for a set of hosts. It needs neither libvirt nor QEMU.

`sources` fetches the descriptions, and `hosts` reads from each what that host can offer a guest;
`from_linux` works that out where libvirt does not say it. `baseline` finds the named model and
flags that all of them can run. `drawbacks` works out what that model costs the guests of one host,
and `choice` puts these together and looks for a better way to split the hosts. `output` writes the
result. The facts on models and flaws come from `ptilab.x86`.
"""
