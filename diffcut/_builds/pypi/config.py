"""Choosing the indexes and their logins from the user's options and configuration."""

from collections.abc import Callable
from dataclasses import replace

from diffcut._builds.pypi.access import Index, Indexes, netrc_login
from diffcut._builds.pypi.pip_config import read_pip_indexes
from diffcut._builds.pypi.uv_config import read_uv_indexes


def choose_indexes(index_url: str | None, installer: str, say: Callable[[str], None]) -> Indexes:
    pip = read_pip_indexes()
    configured = pip if installer == "pip" else read_uv_indexes(pip)
    known = (*configured.ordered, *pip.ordered)
    if index_url:
        return replace(configured, default=_log_in(Index.parse(index_url), known), extras=())
    extras = []
    for index in dict.fromkeys(configured.extras):
        # pip passes over a folder that is not there, so shared configurations often name one.
        if index.path and not index.path.exists():
            say(f"Skipping {index.path}, which is set up as a source of packages but is missing.")
        else:
            extras.append(_log_in(index, known))
    default = configured.default and _log_in(configured.default, known)
    return replace(configured, default=default, extras=tuple(extras))


def _log_in(index: Index, known: tuple[Index, ...]) -> Index:
    """Its own login, else the one configured for the same address, else netrc's."""
    same = [other.login for other in known if other.url.rstrip("/") == index.url.rstrip("/")]
    login = index.login or next(filter(None, same), None)
    if login and login[1]:
        return replace(index, login=login)
    stored = netrc_login(index.url)
    if stored and (not login or login[0] == stored[0]):
        login = stored
    return replace(index, login=login)
