"""Ctrl-C, with what had been measured by then."""

from diffcut._model.result import Result


class Interrupted(KeyboardInterrupt):
    """`result` holds the finished rows, and is marked incomplete."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result
