"""Whether this host can run the lab, and how well. It changes nothing and starts no guest.

`checks.examine` gathers findings, each with a severity and a fix. A run calls it before its first
boot and stores them; `render` prints them for `ptilab doctor`. They come from:

- `cpu`: the accelerator, PCID and Meltdown;
- `programs`: what must be installed, with its package in each family of distributions;
- `trials`: runs those programs as a run would, through the same code in `virt`;
- `room`: disk and memory;
- `placement`: the CPUs, the NUMA node and the memory limit of the measured work;
- `noise`: what makes timings vary.

They read /proc, /sys and /etc through a `system.System`, whose root a test can replace.
"""
