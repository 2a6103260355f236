"""Calls to GitHub's API: its redirects, pages, rate limits and outages."""

import time
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TypeVar

import httpx2
import msgspec

from diffcut._commands.github.tokens import ApiAccess
from diffcut._common.errors import MeasureError
from diffcut._common.redact import redact
from diffcut._system import http_client

T = TypeVar("T")

PAUSES = (1, 2, 4)
"""Seconds before each new attempt after an outage."""
LONGEST_WAIT = 300
"""Seconds that one command waits for rate limits, in all."""

_TIMEOUT = 30
_MOST_LIMITS = 5
_MOST_REDIRECTS = 5
_MOST_PAGES = 1_000
_REDIRECTS = (301, 302, 307, 308)
_OUTAGES = (500, 502, 503, 504)
_CHECK_URL = "Check that GITHUB_API_URL is the address of GitHub's API."


class Refusal(MeasureError):
    """GitHub answered, and did nothing."""

    def __init__(self, status: int, reason: str, hint: str) -> None:
        super().__init__(f"GitHub answered {status}: {reason}.", hint)
        self.status = status
        self.reason = reason


class Outage(MeasureError):
    """No usable answer came. The call may have had its effect all the same."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}.", "Check your connection and GitHub's status, then try again.")


class _Problem(msgspec.Struct):
    message: str


class Api:
    def __init__(
        self, access: ApiAccess, say: Callable[[str], None], sleep: Callable[[float], None]
    ) -> None:
        self.access = access
        self.say = say
        self.sleep = sleep
        self._waited = 0
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {access.token}",
            "User-Agent": "diffcut",
        }
        self._http = http_client.client(http_client.Network(silent_seconds=_TIMEOUT), headers)

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, url: str, body: object = None) -> httpx2.Response:
        """A call that is safe to repeat, repeated through an outage."""
        for pause in PAUSES:
            try:
                return self.call_once(method, url, body)
            except Outage as outage:
                self.say(f"{outage.message} Trying again in {pause} s.")
                self.sleep(pause)
        return self.call_once(method, url, body)

    def call_once(self, method: str, url: str, body: object = None) -> httpx2.Response:
        """A call that is repeated only after a rate limit, which turns it away untouched."""
        limits = 0
        while True:
            response = self._follow(method, httpx2.URL(url), body)
            if response.is_success:
                return response
            status, reason = response.status_code, self._reason(response)
            if status in _OUTAGES:
                raise Outage(f"GitHub answered {status}: {reason}")
            if (seconds := _limit_wait(response, reason, limits)) is None:
                raise Refusal(status, reason, self._next_step(status))
            limits += 1
            self._wait_out(seconds, limits)

    def pages(self, url: str) -> Iterator[httpx2.Response]:
        for _ in range(_MOST_PAGES):
            response = self.call("GET", url)
            yield response
            if (link := response.links.get("next", {}).get("url")) is None:
                return
            following = _target(response, link)
            if not _same_origin(following, response.url):
                # Behind a relay, links name GitHub itself. The token stays with the relay.
                following = response.url.copy_with(query=following.query)
            if following == response.url:
                break
            url = str(following)
        raise MeasureError("GitHub's list of comments does not end.", _CHECK_URL)

    def _follow(self, method: str, url: httpx2.URL, body: object) -> httpx2.Response:
        """The client's own redirects would turn a POST into a GET, and leave the API's host."""
        for _ in range(_MOST_REDIRECTS):
            try:
                response = self._http.request(method, url, json=body)
            except httpx2.HTTPError as error:
                cause = self._shown(str(error)) or type(error).__name__
                raise Outage(f"No answer from {self.access.url}: {cause}") from None
            if response.status_code not in _REDIRECTS or "location" not in response.headers:
                return response
            url = _target(response, response.headers["location"])
            if not _same_origin(url, response.url):
                raise MeasureError(
                    f"{self.access.url} redirects to {self._shown(str(url))}, "
                    "and the token is not sent there.",
                    _CHECK_URL,
                )
        raise MeasureError(f"{self.access.url} redirects without end.", _CHECK_URL)

    def _wait_out(self, seconds: int, limits: int) -> None:
        if self._waited + seconds > LONGEST_WAIT or limits > _MOST_LIMITS:
            raise MeasureError(
                f"GitHub's rate limit holds for another {seconds} s, and diffcut waits at most "
                f"{_MOST_LIMITS} times a call and {LONGEST_WAIT} s in all.",
                "Run the same command again after that.",
            )
        self.say(f"GitHub's rate limit was reached. Waiting {seconds} s.")
        self._waited += seconds
        self.sleep(seconds)

    def _next_step(self, status: int) -> str:
        name = self.access.token_name
        if status == HTTPStatus.UNAUTHORIZED:
            return f"Check that {name} holds a token for {self.access.host} that has not expired."
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            return f"Check --pr. A private repository looks absent unless {name} may read it."
        return "See the comment with --dry-run, and post it by hand."

    def _reason(self, response: httpx2.Response) -> str:
        try:
            return self._shown(msgspec.json.decode(response.content, type=_Problem).message)
        except (msgspec.DecodeError, UnicodeError):
            return httpx2.codes.get_reason_phrase(response.status_code) or "no reason given"

    def _shown(self, text: str) -> str:
        text = " ".join(redact(text, [self.access.token]).split())
        return "".join(filter(str.isprintable, text))[:300].rstrip(".")


def read(response: httpx2.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except (msgspec.DecodeError, UnicodeError):
        raise MeasureError(
            f"The answer from {response.url.host} is not one that GitHub gives.", _CHECK_URL
        ) from None


def _target(response: httpx2.Response, link: str) -> httpx2.URL:
    try:
        return response.url.join(link)
    except (httpx2.InvalidURL, ValueError):
        raise MeasureError(f"{response.url.host} gave a link that is no URL.", _CHECK_URL) from None


def _same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _limit_wait(response: httpx2.Response, reason: str, earlier: int) -> int | None:
    """The seconds that GitHub's documentation asks for, or None if this is no rate limit."""
    if response.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    headers = response.headers
    if (seconds := _number(headers.get("retry-after"))) is not None:
        return max(seconds, 1)
    spent = headers.get("x-ratelimit-remaining") == "0"
    if spent and (reset := _number(headers.get("x-ratelimit-reset"))) is not None:
        return max(reset - _server_time(response), 0) + 1
    if spent or response.status_code != HTTPStatus.FORBIDDEN or "rate limit" in reason.lower():
        return 60 << earlier
    return None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 20 else None


def _server_time(response: httpx2.Response) -> int:
    """The reset time is by GitHub's clock, from which this machine's may differ."""
    try:
        return int(parsedate_to_datetime(response.headers.get("date", "")).timestamp())
    except ValueError:
        return int(time.time())
