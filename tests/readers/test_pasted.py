import gzip
import io
import sys

import pytest

from ptilab.errors import InputError
from ptilab.readers import pasted


@pytest.mark.parametrize(
    "content",
    [
        b"real 1\r\nuser 2\r\n",
        b"real 1\ruser 2\r",
        b"\xef\xbb\xbfreal 1\nuser 2\n",
        "real 1\nuser 2\n".encode("utf-16"),
        "\ufeffreal 1\nuser 2\n".encode("utf-16-be"),
        b"\x1b]0;me@box\x07\x1b[1;32mreal\x1b[0m 1\nuser 2\x1b[K\n",
        b"```console\nreal 1\nuser 2\n```\n",
        b"> real 1\n> > user 2\n",
        "real\u00a01\n\u200buser\u202f2\n".encode(),
    ],
)
def test_text_is_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "saved").write_bytes(content)
    assert pasted.read_text(tmp_path / "saved").strip() == "real 1\nuser 2"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \n```\n```\n", "is empty"),
        (gzip.compress(b"real 1", mtime=0), "is binary"),
    ],
)
def test_a_file_without_text_is_refused(tmp_path, content, cause):
    (tmp_path / "saved").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        pasted.read_text(tmp_path / "saved")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        pasted.read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        pasted.read_text(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "large").open("wb") as stream:
        stream.truncate(pasted.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 64 MB"):
        pasted.read_text(tmp_path / "large")


def test_an_endless_pipe_is_refused(monkeypatch):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = b"1" * len(buffer)
            return len(buffer)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    with pytest.raises(InputError, match="standard input is larger than 64 MB"):
        pasted.read_text("-")
