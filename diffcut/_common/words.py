"""Phrases that messages and reports share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def count(number: int, noun: str) -> str:
    """A number with its noun: "1 cut", "1,200 cuts"."""
    plural = "es" if noun.endswith("ss") else "s"
    return f"{number:,} {noun}{plural * (number != 1)}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few, as in "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    known = list(known)
    if close := get_close_matches(word.lower()[:100], known, n=1):
        return f"Did you mean '{close[0]}'?"
    return otherwise or f"Choose from: {', '.join(known)}."


def either(names: Iterable[str], most: int = 2) -> str:
    """The first few that differ, as in "a, b or c"."""
    *others, last = [*dict.fromkeys(names)][:most] or [""]
    return f"{', '.join(others)} or {last}" if others else last


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
