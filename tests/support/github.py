"""A stand-in for GitHub's API on loopback, with its documented pages, errors and limits."""

import itertools
import json
import re
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.serving import Serving

REPOSITORY = "acme/sdk"
PULL = f"{REPOSITORY}#7"
LOST = object()
"""In place of a reply: the connection is closed."""

USER, READER, ACTIONS, FORK, APP = (
    f"dummy-token-{name}" for name in ("user", "reader", "actions", "fork", "app")
)
_ACCOUNTS = {  # The login, and whether it may write.
    USER: ("maintainer", True),
    READER: ("maintainer", False),
    ACTIONS: ("github-actions[bot]", True),
    FORK: ("github-actions[bot]", False),
    APP: ("release-helper[bot]", True),
}
_NOT_FOR_APPS = "Resource not accessible by integration"


def problem(status, message, headers=None):
    return status, headers or {}, {"message": message, "status": str(status)}


def secondary_limit(status=403, headers=None):
    return problem(status, "You have exceeded a secondary rate limit.", headers)


@dataclass
class Fault:
    method: str
    reply: object
    times: int = 1
    path: str = "/comments"
    effect: bool = False
    """Whether the call is carried out before the reply goes wrong."""


@dataclass
class GitHub(Serving):
    """One repository with pull requests 7 and 8. `prefix="/api/v3"` makes it an Enterprise Server.

    Its clock stands still but for `sleep`, and is far from the machine's.
    """

    prefix: str = ""
    now: int = 1_000_000_000
    limited_until: int = 0
    """When the primary rate limit, now used up, resets."""
    visible_from: int = 0
    """Lists leave out the comments made through the API until then."""
    link_base: str | None = None
    comments: list = field(default_factory=list)
    pulls: list = field(default_factory=list)
    commits: list | None = None
    """Those that the repository has. With None, no token may read them."""
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    slept: list = field(default_factory=list)

    def __enter__(self):
        self._ids = itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.prefix}"
        return super().__enter__()

    def sleep(self, seconds):
        self.slept.append(seconds)
        self.now += seconds

    def fail(self, *args, **kwargs):
        self.faults.append(Fault(*args, **kwargs))

    def count(self, method, path="/comments"):
        return sum(verb == method and path in target for verb, target in self.requests)

    def add_comment(self, login, body, number=7, visible_from=0):
        id = next(self._ids)
        comment = {
            "id": id,
            "html_url": f"https://github.com/{REPOSITORY}/pull/{number}#issuecomment-{id}",
            "body": body,
            "user": login and {"login": login, "type": "Bot" if "[bot]" in login else "User"},
            "number": number,
            "visible_from": visible_from,
        }
        self.comments.append(comment)
        return comment

    def add_pull(self, number, repository, branch, sha):
        head = {"label": f"{repository.split('/')[0]}:{branch}", "sha": sha}
        self.pulls.append({"number": number, "head": {**head, "repo": {"full_name": repository}}})

    def answer(self, method, target, headers, body):
        self.requests.append((method, target))
        for fault in self.faults:
            if fault.times and fault.method == method and fault.path in target:
                fault.times -= 1
                if fault.effect:
                    self._serve(method, target, headers, body)
                return fault.reply
        return self._serve(method, target, headers, body)

    def _serve(self, method, target, headers, body):
        if not headers.get("User-Agent"):
            return problem(403, "Please make sure your request has a User-Agent header")
        account = _ACCOUNTS.get(headers.get("Authorization", "").removeprefix("Bearer "))
        if account is None:
            return problem(401, "Bad credentials")
        if self.now < self.limited_until:
            spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(self.limited_until)}
            return problem(403, "API rate limit exceeded for installation ID 1.", spent)
        login, writes = account
        parts = urlsplit(target)
        if (method, parts.path) == ("POST", self.prefix.removesuffix("/v3") + "/graphql"):
            return 200, {}, {"data": {"viewer": {"login": login}}}
        path = parts.path[len(self.prefix) :] if parts.path.startswith(self.prefix) else ""
        if path == "/user":
            return problem(403, _NOT_FOR_APPS) if "[bot]" in login else (200, {}, {"login": login})
        if path.startswith("/repos/acme/old-name/"):
            moved = target.replace(f"{self.prefix}/repos/acme/old-name", "/repositories/1")
            return 301 if method == "GET" else 307, {"Location": self.url + moved}, {}
        path, known = re.subn(rf"(?i)^/(repos/{REPOSITORY}|repositories/1)", "", path)
        if known and method == "GET":
            return self._read(path, dict(parse_qsl(parts.query)))
        if known and writes:
            return self._write(method, path, login, json.loads(body or "{}").get("body"))
        return problem(403, _NOT_FOR_APPS) if known and "[bot]" in login else _not_found()

    def _read(self, path, query):
        if path.startswith("/commits/"):
            if self.commits is None:
                return problem(403, _NOT_FOR_APPS)
            if (sha := path.removeprefix("/commits/")) in self.commits:
                return 200, {}, {"sha": sha}
            return problem(422, f"No commit found for SHA: {sha}")
        if path == "/pulls":
            items = [pull for pull in self.pulls if pull["head"]["label"] == query["head"]]
        elif found := re.fullmatch(r"/issues/([78])/comments", path):
            items = [c for c in self.comments if c["number"] == int(found[1])]
            items = [comment for comment in items if comment["visible_from"] <= self.now]
        else:
            return _not_found()
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        last = -(-len(items) // size)
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        base = f"{self.link_base or self.url}/repositories/1{path}"
        links = [f'<{base}?{urlencode({**query, "page": n})}>; rel="{r}"' for r, n in pages.items()]
        headers = {"Link": ", ".join(links)} if links else {}
        return 200, headers, items[(page - 1) * size : page * size]

    def _write(self, method, path, login, text):
        if method != "DELETE" and not 0 < len(text or "") <= 65_536:
            return problem(422, "Validation Failed")
        if method == "POST" and (found := re.fullmatch(r"/issues/([78])/comments", path)):
            return 201, {}, self.add_comment(login, text, int(found[1]), self.visible_from)
        # Whoever may write to a repository may edit anyone's comment there.
        for comment in self.comments:
            if path == f"/issues/comments/{comment['id']}" and method == "PATCH":
                comment["body"] = text
                return 200, {}, comment
            if path == f"/issues/comments/{comment['id']}" and method == "DELETE":
                self.comments.remove(comment)
                return 204, {}, b""
        return _not_found()


def _not_found():
    return problem(404, "Not Found")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github = self.server.github
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = github.answer(self.command, self.path, self.headers, body)
        if reply is LOST:
            return
        status, headers, payload = reply
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response_only(status)
        usual = {
            "Date": formatdate(github.now, usegmt=True),
            "Content-Type": "application/json; charset=utf-8",
            "Content-Length": str(len(data)),
            "x-ratelimit-remaining": "999",
            "x-ratelimit-reset": str(github.now + 3600),
        }
        for name, value in {**usual, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass
