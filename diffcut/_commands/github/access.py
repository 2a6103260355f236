"""Which API to call and with what token. Only the environment decides where a token goes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from diffcut._builds.pulls import GITHUB, Pull, server_url
from diffcut._model.errors import UsageError

_DEFAULT_API = f"https://api.{GITHUB}"
_TOKEN_NAMES = ("GH_TOKEN", "GITHUB_TOKEN")  # In the order in which `gh` reads them.
_TOKEN = re.compile(r"[!-~]+")
_API_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Access:
    url: str
    token_name: str
    token: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_local(self) -> bool:
        return self.host in _LOOPBACK

    @property
    def graphql_url(self) -> str:
        """GitHub Enterprise Server has `/api/graphql` beside `/api/v3`."""
        return f"{self.url.removesuffix('/v3')}/graphql"


def find_access(pull: Pull, environment: Mapping[str, str]) -> Access:
    access = Access(_api_url(environment), *_token(environment))
    # OWNER/REPO#N on another host is another pull request. A local relay may stand for any host.
    if pull.host is not None and not access.is_local:
        host = pull.host.partition(":")[0]
        if access.host not in (host, f"api.{host}"):
            raise UsageError(
                f"The pull request is on {pull.host}, but the API in use is {access.url}.",
                "Set GITHUB_API_URL to that host's API, which is https://HOST/api/v3 on GitHub "
                "Enterprise Server, and use a token for that host.",
            )
    return access


def _api_url(environment: Mapping[str, str]) -> str:
    url = environment.get("GITHUB_API_URL", "").strip().rstrip("/") or _api_of(
        server_url(environment)
    )
    try:
        if _API_URL.fullmatch(url) and urlsplit(url).port != 0:
            return url
    except ValueError:
        pass
    raise UsageError(
        "GITHUB_API_URL is not the address of an API.",
        f"Give one such as {_DEFAULT_API} or https://HOST/api/v3, with no login in it.",
    )


def _api_of(server: str) -> str:
    is_hosted = server.endswith((f"//{GITHUB}", ".ghe.com"))
    return server.replace("://", "://api.") if is_hosted else f"{server}/api/v3"


def _token(environment: Mapping[str, str]) -> tuple[str, str]:
    for name in _TOKEN_NAMES:
        if token := environment.get(name, "").strip():
            if not _TOKEN.fullmatch(token):
                raise UsageError(
                    f"{name} holds a space or another character that no token has.",
                    "Set it to the token alone.",
                )
            return name, token
    raise UsageError(
        "There is no token to post with: neither GITHUB_TOKEN nor GH_TOKEN is set.",
        "Set one, as with `export GH_TOKEN=$(gh auth token)`, or see the comment with --dry-run.",
    )
