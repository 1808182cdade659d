"""How tokenizer.json spells bytes: each as one printable character, the convention of GPT-2."""

from collections import Counter

from bpe_fast.errors import InputError

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

# ALPHABET[byte]: a printable Latin-1 character is itself, and the rest follow from U+0100 on.
ALPHABET = "".join(chr(b if b in _PRINTABLE else 0x100 + _OTHERS.index(b)) for b in range(256))

# HUGGING_FACE_IDS[byte]: its trainer numbers the bytes in the order of their spelling.
HUGGING_FACE_IDS = [(_PRINTABLE + _OTHERS).index(byte) for byte in range(256)]


def spell(token: bytes) -> str:
    """Return a token's name in a byte-level tokenizer.json.

    >>> spell(" μ".encode())
    'ĠÎ¼'
    """
    return token.decode("latin-1").translate(ALPHABET)


def unspell(name: str) -> bytes:
    """Return the bytes that a name in a byte-level tokenizer.json stands for.

    >>> unspell("ĠÎ¼").decode()
    ' μ'
    """
    return bytes(map(ALPHABET.index, name))


def check_distinct(names: list[str]) -> None:
    """Raise `InputError` if two of the tokens for a tokenizer.json have the same name."""
    if len(set(names)) < len(names):
        ((name, _),) = Counter(names).most_common(1)
        raise InputError(
            f"two tokens are spelled alike, as {name!r}, which tokenizer.json cannot hold"
        )


# With characters as units, text is spelled as it is, and a byte that is no character by its value.
FALLBACK_ALPHABET = [chr(byte) if byte < 0x80 else f"<0x{byte:02X}>" for byte in range(256)]
