"""Which API to call and with what token. Only the environment decides where a token goes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from diffcut._builds.pulls import GITHUB, Pull, host_of, named_server, server_url
from diffcut._common.errors import UsageError

_DEFAULT_API = f"https://api.{GITHUB}"
# As `gh` has them: the tokens of GitHub's own hosts, and those of an Enterprise Server.
_HOSTED_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_TOKEN = re.compile(r"[!-~]+")
_API_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)
_LOOPBACK = ("127.0.0.1", "[::1]", "localhost")


@dataclass(frozen=True)
class ApiAccess:
    url: str
    token_name: str
    token: str = field(repr=False)

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def graphql_url(self) -> str:
        """GitHub Enterprise Server has `/api/graphql` beside `/api/v3`."""
        return f"{self.url.removesuffix('/v3')}/graphql"


def find_access(pull: Pull, environment: Mapping[str, str]) -> ApiAccess:
    url, host = _api_url(environment), host_of_pull(pull, environment)
    # OWNER/REPO#N on another host is another pull request.
    if not _is_relay(environment) and host_of(url) not in (host, f"api.{host}"):
        raise UsageError(
            f"The pull request is on {pull.host or host}, but the API in use is {url}.",
            "Set GH_HOST to that host, and unset GITHUB_API_URL and GITHUB_SERVER_URL if they name "
            "another.",
        )
    return ApiAccess(url, *_token(_token_names(environment), environment))


def host_of_pull(pull: Pull, environment: Mapping[str, str]) -> str:
    if not pull.host and _is_relay(environment) and not named_server(environment):
        return GITHUB
    return host_of(pull.host or server_url(environment))


def _is_relay(environment: Mapping[str, str]) -> bool:
    """An API on this machine may stand for any host."""
    return host_of(environment.get("GITHUB_API_URL", "").strip()) in _LOOPBACK


def _is_hosted(host: str) -> bool:
    return host in (GITHUB, f"api.{GITHUB}") or host.endswith(".ghe.com")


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
    return server.replace("://", "://api.") if _is_hosted(host_of(server)) else f"{server}/api/v3"


def _token_names(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The variables that hold a token for the server in use. No URL has a say in this."""
    url = _api_url(environment)
    if _is_relay(environment) and not named_server(environment):
        return _SERVER_TOKENS * url.endswith("/api/v3") + _HOSTED_TOKENS
    server = host_of(named_server(environment) if _is_relay(environment) else url)
    if _is_hosted(server):
        return _HOSTED_TOKENS
    # A workflow's token is its own server's.
    is_on_runner = environment.get("GITHUB_ACTIONS") == "true"
    is_own = is_on_runner and server == host_of(environment.get("GITHUB_SERVER_URL", ""))
    return _SERVER_TOKENS + ("GITHUB_TOKEN",) * is_own


def _token(names: Sequence[str], environment: Mapping[str, str]) -> tuple[str, str]:
    for name in names:
        if token := environment.get(name, "").strip():
            if not _TOKEN.fullmatch(token):
                raise UsageError(
                    f"{name} holds a space or another character that no token has.",
                    "Set it to the token alone.",
                )
            return name, token
    raise UsageError(
        f"There is no token for this server: neither {names[1]} nor {names[0]} is set.",
        f"Set one, as with `export {names[0]}=$(gh auth token)`, or see the comment with "
        "--dry-run.",
    )
