"""The three ways out of a run: its result, its messages and its error."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from diffcut._common.errors import DiffcutError
from diffcut._judge.results import Interrupted
from diffcut._results.credentials import S, without_secrets
from diffcut._secrets.headers import learn_url
from diffcut._secrets.known import SECRETS

P = ParamSpec("P")


def publishable(measure: Callable[P, S]) -> Callable[P, S]:
    """The same function, which no credential leaves."""

    @wraps(measure)
    def run(*args: P.args, **options: P.kwargs) -> S:
        _learn_arguments(args, options)
        if callable(say := options.get("on_message")):
            options["on_message"] = lambda text: say(SECRETS.hide(text))
        try:
            return without_secrets(measure(*args, **options))
        except Interrupted as stopped:
            stopped.result = without_secrets(stopped.result)
            raise
        except DiffcutError as error:
            error.message, error.hint = SECRETS.hide(error.message), SECRETS.hide(error.hint)
            error.args = error.message, error.hint
            raise

    return run


def _learn_arguments(args: tuple[Any, ...], options: dict[str, Any]) -> None:
    SECRETS.learn_variables()
    for value in (*args, *options.values()):
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str):
                SECRETS.learn(each)
    # Some registries take a token in the path. In any other address, such a word is a commit.
    if isinstance(index := options.get("index_url"), str):
        learn_url(SECRETS, index)
