"""What stands in the place of a credential."""

import hashlib
import re

_WORD, _NUMBER = "REDACTED", "99999"
_REPLACED = re.compile(r"[\w-]", re.ASCII)
_PUNCTUATION = re.compile(r"\W", re.ASCII)
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
_LONG = 16
# Any other letter becomes a sign that takes as many bytes in UTF-8.
_WIDE_LETTER = re.compile(r"[^\W\0-\x7f]")
_SIGNS = {2: "·", 3: "•", 4: "🔒"}


def mask_of(secret: str, attempt: int = 0) -> str:
    """The word, a tag that tells credentials apart, and zeros up to the credential's length.

    Punctuation stays, so that the mask needs the same escapes. A number stays a number. Each
    word of a mask has a digit, which keeps it out of the ids of findings.
    """
    digest = hashlib.sha256(ascii((secret, attempt)).encode()).digest()
    size = len(_REPLACED.findall(secret))
    # A short password can be guessed, and a long tag would confirm the guess.
    tag = digest[: 5 if size >= _LONG else 2]
    if secret.isascii() and secret.isdigit():
        return (_NUMBER + "".join(str(byte % 10) for byte in tag)).ljust(size, "0")[:size]
    text = str(tag[0] % 10) + "".join(_LETTERS[byte % len(_LETTERS)] for byte in tag[1:])
    start = iter(_WORD[: max(size - len(text), 0)] + text)
    mask = _REPLACED.sub(lambda old: next(start, old[0] if old[0] in "-_" else "0"), secret)
    return _WIDE_LETTER.sub(lambda old: _SIGNS[len(old[0].encode())], mask)


def is_mask(value: str) -> bool:
    """Also the start of one, as a cut leaves it."""
    letters = _PUNCTUATION.sub("", value)
    is_wide = any(sign in value for sign in _SIGNS.values())
    return is_wide or _WORD in letters or letters.startswith((_WORD[:4], _NUMBER))


def has_mask(text: str) -> bool:
    return _WORD[:4] in text or re.search(rf"\b{_NUMBER}", text) is not None
