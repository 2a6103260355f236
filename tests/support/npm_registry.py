"""An npm registry on loopback, and tarballs and source trees to go with it."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from functools import cmp_to_key
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import nodesemver

from support.serving import Serving

_LONG_AGO = "2020-01-01T00:00:00Z"
_VERSION_FROM_TAGS = """\
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

const described = execSync("git describe --tags --long --always").toString();
const [, minor, patch, ahead] =
  described.match(/(\\d+\\.\\d+)\\.(\\d+)-(\\d+)-g/) ?? [described, "0.0", "0", "1"];
const manifest = JSON.parse(readFileSync("package.json", "utf8"));
manifest.version = ahead === "0" ? `${minor}.${patch}` : `${minor}.${+patch + 1}-dev.${ahead}`;
writeFileSync("package.json", JSON.stringify(manifest));
"""


def manifest(name, version, dependencies=(), requires=None, extra=None):
    fields = {"name": name, "version": version, "type": "module", "main": "index.js"}
    if dependencies:
        fields["dependencies"] = dict(map(_split, dependencies))
    if requires:
        fields["engines"] = {"node": requires}
    return {**fields, **(extra or {})}


def pack(folder, name, version, files, *, dependencies=(), requires=None, extra=None):
    """A tarball whose bytes depend on its contents alone. `extra` goes into package.json."""
    fields = manifest(name, version, dependencies, requires, extra)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, text in {"package.json": json.dumps(fields), **files}.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    tarball = Path(folder, f"{name.lstrip('@').replace('/', '-')}-{version}.tgz")
    tarball.parent.mkdir(parents=True, exist_ok=True)
    tarball.write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
    return tarball


def write_project(folder, name, version, files, *, dependencies=(), extra=None):
    """A source tree. With no version, its build derives one from git tags.

    That is 1.2.3 at the tag v1.2.3, 1.2.4-dev.2 two commits on, and 0.0.1-dev.1 with no tag.
    """
    fields = manifest(name, version or "0.0.0", dependencies)
    if version is None:
        fields["scripts"] = {"build": "node version.mjs"}
        files = {"version.mjs": _VERSION_FROM_TAGS, ".npmignore": "version.mjs\n", **files}
    return write_files(folder, {"package.json": _pretty({**fields, **(extra or {})}), **files})


def write_workspace(root, members, *, extra=None):
    """npm workspaces. `members` maps each name to its version, files and dependencies."""
    for name, (version, files, dependencies) in members.items():
        write_project(Path(root, "packages", name), name, version, files, dependencies=dependencies)
    fields = {"private": True, "workspaces": ["packages/*", "packages/@*/*"], **(extra or {})}
    return write_files(root, {"package.json": _pretty(fields)})


def write_files(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return Path(folder)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""


class Registry(Serving):
    """Every attribute may be changed while it serves.

    `token` or `login` (a name and a password) makes it ask for that. `failing` is a status, or a
    body to send with status 200, in place of every answer. `tags[name]` sets dist-tags.
    """

    def __init__(self, folder, *, token=None, login=None, failing=None):
        self.folder = Path(folder)
        self.token = token
        self.login = login
        self.failing = failing
        self.tags = {}
        self.requests = []
        self.releases = {}
        self.dates = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def serve_tls(self, context):
        """Speak HTTPS. Call it before entering."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")

    def publish(
        self, name, version, files, *, dependencies=(), requires=None, published=None, extra=None
    ):
        """Add a release. `published` is an ISO date, with or without a time."""
        options = {"dependencies": dependencies, "requires": requires, "extra": extra}
        tarball = pack(self.folder, name, version, files, **options)
        sha512 = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
        self.releases.setdefault(name, {})[version] = {
            **manifest(name, version, **options),
            "dist": {"tarball": self.url_of(tarball), "integrity": f"sha512-{sha512}"},
        }
        date = published or _LONG_AGO
        self.dates.setdefault(name, {})[version] = date if "T" in date else f"{date}T00:00:00Z"
        return tarball

    def url_of(self, tarball):
        """Where a file in the registry's folder is served, published or not."""
        return f"{self.url}-/{tarball.name}"

    def answer(self, request):
        self.requests.append(request)
        if self.failing is not None:
            return (self.failing, b"{}") if isinstance(self.failing, int) else (200, self.failing)
        if self._authorization() not in (None, request.headers.get("authorization", "")):
            return 401, b'{"error": "authentication required"}'
        name = request.path.removeprefix("/")
        if name in self.releases:
            return 200, json.dumps(self._packument(name)).encode()
        file = self.folder / name.rpartition("/")[2]
        if "/-/" in request.path and file.is_file():
            return 200, file.read_bytes()
        return 404, b'{"error": "Not found"}'

    def _authorization(self):
        if self.login:
            return "Basic " + base64.b64encode(":".join(self.login).encode()).decode()
        return self.token and f"Bearer {self.token}"

    def _packument(self, name):
        versions = self.releases[name]
        finals = [version for version in versions if "-" not in version] or versions
        highest = max(finals, key=cmp_to_key(lambda a, b: nodesemver.compare(a, b, False)))
        tags = self.tags.get(name, {"latest": highest})
        return {"name": name, "dist-tags": tags, "versions": versions, "time": self.dates[name]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, body = self.server.registry.answer(Request(unquote(self.path), headers))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        # As the public registry does, so that a client that trusts its own cache is caught.
        self.send_header("Cache-Control", "public, max-age=300")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _split(spec):
    name, _, wanted = spec[1:].partition("@")
    return spec[0] + name, wanted or "*"


def _pretty(fields):
    return json.dumps(fields, indent=2) + "\n"
