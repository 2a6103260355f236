"""A report as one self-contained page."""

from collections.abc import Sequence
from html import escape

from diffcut._core.result import Result
from diffcut._render.terminal import terminal


def html(results: Sequence[Result]) -> str:
    return f'<!doctype html><meta charset="utf-8"><pre>{escape(terminal(results))}</pre>\n'
