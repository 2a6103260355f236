"""The comments of one pull request: finding ours, and writing it exactly once."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from http import HTTPStatus

from msgspec import Struct

from diffcut._builds.pulls import Pull
from diffcut._commands.github.api import PAUSES, Api, Outage, Refusal, read
from diffcut._common.errors import MeasureError

_ACTIONS = "github-actions[bot]"
_ATTEMPTS = 3


class NotAllowed(MeasureError):
    """The token may not comment here. The message is GitHub's reason."""


class _User(Struct, frozen=True):
    login: str


class _Comment(Struct, frozen=True):
    id: int
    html_url: str = ""
    body: str | None = None
    user: _User | None = None


class _Viewer(Struct, frozen=True):
    viewer: _User | None = None


class _Graph(Struct, frozen=True):
    data: _Viewer | None = None


class Thread:
    def __init__(self, api: Api, pull: Pull) -> None:
        self._api = api
        self._pull = pull
        self._repository = f"{api.access.url}/repos/{pull.owner}/{pull.repo}"
        self._issues = f"{self._repository}/issues"
        self._comments = f"{self._issues}/{pull.number}/comments"

    def put(self, marker: str, body: str) -> str:
        """Update our comment that starts with the marker, or make it. Returns its URL."""
        marked = None
        try:
            marked = self._marked(marker)
            ours = next(filter(self._is_ours, marked), None)
            comment = (ours and self._update(ours, body)) or self._create(marker, body, marked)
        except Refusal as refusal:
            # A classic token without the scope to write is told that there is nothing there.
            hidden = marked is not None and refusal.status == HTTPStatus.NOT_FOUND
            if hidden or refusal.status == HTTPStatus.FORBIDDEN:
                raise NotAllowed(refusal.reason) from None
            raise
        return comment.html_url

    def has_commit(self, commit: str) -> bool | None:
        """None if GitHub does not say, as to a token that may not read the repository's files."""
        try:
            self._api.call("GET", f"{self._repository}/commits/{commit}?per_page=1")
        except Refusal as refusal:
            if refusal.status == HTTPStatus.UNAUTHORIZED:
                raise
            return False if refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY else None
        return True

    def _marked(self, marker: str) -> list[_Comment]:
        """Oldest first. A marker anywhere but at the very start is a quotation."""
        return [
            comment
            for page in self._api.pages(f"{self._comments}?per_page=100")
            for comment in read(page, list[_Comment])
            if (comment.body or "").startswith(marker)
        ]

    def _is_ours(self, comment: _Comment) -> bool:
        return comment.user is not None and comment.user.login.lower() == self._login.lower()

    @cached_property
    def _login(self) -> str:
        try:
            return read(self._api.call("GET", f"{self._api.access.url}/user"), _User).login
        except Refusal as refusal:
            if refusal.status != HTTPStatus.FORBIDDEN:
                raise
        # `/user` refuses the token of a workflow or an App, but GraphQL names its bot.
        query = {"query": "{ viewer { login } }"}
        try:
            data = read(self._api.call("POST", self._api.access.graphql_url, query), _Graph).data
        except Refusal:  # A relay may pass on the REST API alone.
            self._api.say(f"GitHub does not say whose token this is. Taking it for {_ACTIONS}'s.")
            return _ACTIONS
        if data is None or data.viewer is None:  # GraphQL reports a rate limit with status 200.
            raise MeasureError(
                "GitHub did not say whose token this is, so diffcut cannot tell its own comment.",
                "Run the same command again later.",
            )
        return f"{data.viewer.login.removesuffix('[bot]')}[bot]"

    def _update(self, comment: _Comment, body: str) -> _Comment | None:
        """None if it has been deleted meanwhile."""
        if _same_text(comment, body):
            self._api.say(f"The comment on {self._pull.label} is up to date.")
            return comment
        try:
            reply = self._api.call("PATCH", f"{self._issues}/comments/{comment.id}", {"body": body})
        except Refusal as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        self._api.say(f"Updated the comment on {self._pull.label}.")
        return read(reply, _Comment)

    def _create(self, marker: str, body: str, before: list[_Comment]) -> _Comment:
        comment = self._post(body, partial(self._arrived, marker, body, before))
        self._api.say(f"Posted a comment on {self._pull.label}.")
        return comment

    def _post(self, body: str, arrived: Callable[[], list[_Comment]], attempt: int = 1) -> _Comment:
        """A failed POST may still have made the comment, so look before sending another."""
        try:
            posted = read(self._api.call_once("POST", self._comments, {"body": body}), _Comment)
        except Outage as outage:
            self._api.say(f"{outage.message} Checking whether the comment arrived.")
            for pause in PAUSES:
                self._api.sleep(pause)
                if found := arrived():
                    return found[0]
            if attempt == _ATTEMPTS:
                raise
            return self._post(body, arrived, attempt + 1)
        return posted if attempt == 1 else self._keep_one(posted, arrived())

    def _arrived(self, marker: str, body: str, before: list[_Comment]) -> list[_Comment]:
        known = {comment.id for comment in before}
        new = (comment for comment in self._marked(marker) if comment.id not in known)
        # Any bot will do, for an App that GitHub would not name must not post twice either.
        return [c for c in new if _same_text(c, body) and (_is_bot(c) or self._is_ours(c))]

    def _keep_one(self, posted: _Comment, arrived: list[_Comment]) -> _Comment:
        """Withdraw the comment just posted if one given up for lost has turned up after all."""
        for other in arrived:
            if other.id != posted.id and other.user == posted.user:
                with suppress(Refusal):  # As when the reply to a first DELETE was lost.
                    self._api.call("DELETE", f"{self._issues}/comments/{posted.id}")
                return other
        return posted


def _is_bot(comment: _Comment) -> bool:
    return comment.user is not None and comment.user.login.endswith("[bot]")


def _same_text(comment: _Comment, body: str) -> bool:
    return (comment.body or "").strip() == body.strip()
