"""Encodings, line endings and compression of text input."""

import gzip
import lzma

import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.files import opening_text, read_text

# Long enough for characters and line endings to straddle the blocks that are read.
LINES = [f"célula_{number}\t\N{DNA DOUBLE HELIX}\x0c\u2028" for number in range(9000)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_every_promised_form_gives_the_same_lines(folder, mark, encoding, ending, pack):
    (folder / "text").write_bytes(pack((mark + ending.join(LINES) + ending).encode(encoding)))
    with opening_text("text") as lines:
        assert list(lines) == [f"{line}\n" for line in LINES]


@pytest.mark.parametrize("text", ["", "a", "a\n", "ab\n"])
def test_files_shorter_than_a_mark(folder, text):
    (folder / "text").write_text(text)
    assert read_text("text") == text


def damaged(data):
    return data[:20] + b"\xff" * 10 + data[30:]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("célula".encode("latin-1"), "not UTF-8 or UTF-16"),
        ("cell".encode("utf-16")[:-1], "not UTF-8 or UTF-16"),
        (gzip.compress(b"abc" * 9999)[:-9], "that the file is whole"),
        (damaged(gzip.compress(b"abc" * 99999)), "that the file is whole"),
        (damaged(lzma.compress(b"abc" * 9999)), "that the file is whole"),
    ],
    ids=["Latin-1", "cut UTF-16", "cut gzip", "damaged gzip", "damaged xz"],
)
def test_what_cannot_be_decoded_is_bad_input(folder, data, message):
    (folder / "text").write_bytes(data)
    with pytest.raises(bp.InputError, match=message):
        read_text("text")
