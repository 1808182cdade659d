"""A file's bytes as text."""

from bs4.dammit import EncodingDetector


def decode(data: bytes, encoding: str) -> str:
    """A byte order mark overrides `encoding`. Every kind of line end becomes `\\n`."""
    data, marked = EncodingDetector.strip_byte_order_mark(data)
    try:
        text = data.decode(marked or encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding}: name the right encoding") from None
    except LookupError as error:
        raise ValueError(str(error)) from None
    if "\0" in text:
        raise ValueError("it has NUL characters, so it is not text, or not in this encoding")
    return text.replace("\r\n", "\n").replace("\r", "\n")
