"""Standard streams that nobody reads, as after `| head` or `>&-`.

What is printed there is dropped. So the command still does all its work, such as writing a page,
and its exit code is the one that it earned.
"""

import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Output(io.FileIO):
    def write(self, content: "ReadableBuffer", /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # Python flushes once more on exit, which must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                return memoryview(content).nbytes
            raise OSError(error.errno, error.strerror, "standard output") from error


def prepare() -> None:
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            # It takes the lowest free number, which a run's file would otherwise get.
            number = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(number, True)
            stream = os.fdopen(number, "r" if name == "stdin" else "w", errors="replace")
        elif name == "stdin" or stream is not getattr(sys, f"__{name}__"):
            continue
        elif stream.isatty():
            stream.reconfigure(errors="replace")  # users' names, on a terminal that is not UTF-8
        else:
            buffer = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            stream = io.TextIOWrapper(buffer, stream.encoding, "replace", line_buffering=by_line)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
