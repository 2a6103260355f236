"""Phrases that messages and reports share."""

from collections.abc import Iterable
from difflib import get_close_matches


def count(number: int, noun: str) -> str:
    """A number with its noun: "1 cut", "1,200 cuts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    known = list(known)
    if close := get_close_matches(word.lower()[:100], known, n=1):
        return f"Did you mean '{close[0]}'?"
    return otherwise or f"Choose from: {', '.join(known)}."
