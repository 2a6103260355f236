"""What stands in the place of a credential."""

import hashlib
import re

_WORD, _NUMBER = "REDACTED", "99999"
_REPLACED = re.compile(r"[\w-]", re.ASCII)
_PUNCTUATION = re.compile(r"\W", re.ASCII)
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
_LONG = 16


def mask_of(secret: str, attempt: int = 0) -> str:
    """The word, a tag that tells credentials apart, and `x` up to the credential's length.

    Punctuation stays, so that the mask needs the same escapes. A number stays a number.
    """
    digest = hashlib.sha256(ascii((secret, attempt)).encode()).digest()
    size = len(_REPLACED.findall(secret))
    # A short password can be guessed, and a long tag would confirm the guess.
    tag = digest[: 5 if size >= _LONG else 2]
    if secret.isdigit():
        return (_NUMBER + "".join(str(byte % 10) for byte in tag)).ljust(size, "0")[:size]
    # With a digit in it, a mask stays out of the ids of findings.
    text = str(tag[0] % 10) + "".join(_LETTERS[byte % len(_LETTERS)] for byte in tag[1:])
    start = iter(_WORD[: max(size - len(text), 0)] + text)
    return _REPLACED.sub(lambda old: next(start, old[0] if old[0] in "-_" else "x"), secret)


def is_mask(value: str) -> bool:
    """Also the start of one, as a cut leaves it."""
    letters = _PUNCTUATION.sub("", value)
    return _WORD in letters or letters.startswith((_WORD[:4], _NUMBER))


def has_mask(text: str) -> bool:
    return _WORD[:4] in text or _NUMBER in text
