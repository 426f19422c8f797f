"""Text that users write: the decoding of files, and JSON in a form to compare."""

import io
import json
import re
import string
from typing import BinaryIO

UNDECODABLE = "this is not UTF-8. Save the file as UTF-8."
LINE_ENDS = ("\n", "\r")
PADDING = f"{string.whitespace}\ufeff\x1a"
"""What may surround a line: space, and the byte order mark and Ctrl-Z of files that were joined."""


def open_text(stream: BinaryIO, errors: str = "strict") -> io.TextIOWrapper:
    """Wrap a stream of UTF-8, UTF-16 or UTF-32. Its lines end in LF, CRLF or CR, as saved."""
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors, newline="")


def sorted_json(text: str) -> str:
    """JSON with its keys sorted, so that it can be compared as text. Empty text stays empty."""
    return text and json.dumps(json.loads(text), sort_keys=True)


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Return a whole file's text, with LF line ends and without a byte order mark or Ctrl-Z."""
    text = open_text(io.BytesIO(data), errors).read()
    return re.sub(r"\r+\n|\r", "\n", text).removesuffix("\x1a")
