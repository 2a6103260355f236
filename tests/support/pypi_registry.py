"""Wheels, source trees and a Python package index on loopback, all made on the spot."""

import base64
import hashlib
import html
import json
import shutil
import tarfile
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import canonicalize_name

from support import pypi_backend
from support.serving import Serving

_JSON = "application/vnd.pypi.simple.v1+json"


def pack(folder, name, version, files, *, dependencies=(), requires=None, tag="py3-none-any"):
    """A wheel in `folder`. `files` maps paths such as `sdk/__init__.py` to their text."""
    return pypi_backend.write_wheel(folder, name, version, files, dependencies, requires, tag)


def pack_sdist(folder, name, version, files, *, dependencies=(), requires=None):
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += f"Requires-Python: {requires}\n" if requires else ""
    Path(folder).mkdir(parents=True, exist_ok=True)
    sdist = Path(folder, f"{stem}.tar.gz")
    with tempfile.TemporaryDirectory() as tree, tarfile.open(sdist, "w:gz") as archive:
        files = {"PKG-INFO": metadata, **files}
        write_project(tree, name, version, files, dependencies=dependencies, requires=requires)
        archive.add(tree, stem)
    return sdist


def write_project(folder, name, version, files, *, dependencies=(), requires=None):
    """A source tree that builds with no network. With `version=None`, git tags give the version.

    `files` land in `folder` as named, and in the wheel without any `src/` prefix.
    """
    pyproject = [
        "[build-system]",
        "requires = []",
        'build-backend = "_backend"',
        'backend-path = ["."]',
        "",
        "[project]",
        f'name = "{name}"',
        f'version = "{version}"' if version else 'dynamic = ["version"]',
        *([f'requires-python = "{requires}"'] if requires else []),
        f"dependencies = {json.dumps(list(dependencies))}",
    ]
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(pypi_backend.__file__, folder / "_backend.py")
    for path, text in {"pyproject.toml": "\n".join(pyproject) + "\n", **files}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder


def write_workspace(root, members):
    """A uv workspace. `members` maps each name to (version, files, dependencies)."""
    root = Path(root)
    for name, (version, files, dependencies) in members.items():
        write_project(root / "packages" / name, name, version, files, dependencies=dependencies)
    sources = "".join(f'"{name}" = {{ workspace = true }}\n' for name in members)
    (root / "pyproject.toml").write_text(
        f'[tool.uv.workspace]\nmembers = ["packages/*"]\n\n[tool.uv.sources]\n{sources}'
    )
    return root


class Registry(Serving):
    """The simple API. Its options are attributes, which a test may change while it serves.

    html_only: never answer in JSON. HTML pages carry no dates.
    login: the (user, password) without which it answers 401.
    failing: a status, such as 503, to give to every request.
    tls: an SSL context, to serve HTTPS. This one is fixed once it serves.
    """

    def __init__(self, folder, *, html_only=False, login=None, failing=None, tls=None):
        self.folder = Path(folder)
        self.html_only = html_only
        self.login = login
        self.failing = failing
        self._tls = tls
        self.requests = []
        """The path of each request so far."""
        self.headers = []
        self._projects = {}

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://127.0.0.1:{self._server.server_port}/simple/"
        return super().__enter__()

    @property
    def url_with_login(self):
        user, password = (quote(part, safe="") for part in self.login)
        return self.url.replace("://", f"://{user}:{password}@")

    def publish(
        self, name, version, files, *, dependencies=(), requires=None, published=None, yanked=False
    ):
        """`published` is a date or a time in ISO form."""
        wheel = pack(
            self.folder, name, version, files, dependencies=dependencies, requires=requires
        )
        return self.upload(name, wheel, requires=requires, published=published, yanked=yanked)

    def upload(self, name, file, *, requires=None, published=None, yanked=False):
        """List a wheel or an sdist that was made elsewhere."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / file.name
        path.write_bytes(file.read_bytes())
        entry = {
            "filename": path.name,
            "url": f"../../files/{quote(path.name)}",
            "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()},
            "requires-python": requires,
            "yanked": yanked,
            "size": path.stat().st_size,
        }
        if published:
            entry["upload-time"] = published if "T" in published else f"{published}T00:00:00Z"
        self._projects.setdefault(canonicalize_name(name), {})[path.name] = entry
        return path

    def answer(self, path, headers):
        """The status, content type and body for a request."""
        self.requests.append(path)
        self.headers.append(headers)
        if self.failing:
            return self.failing, "text/plain", b"failing on purpose"
        if self.login:
            expected = base64.b64encode(":".join(self.login).encode()).decode()
            if headers.get("Authorization") != f"Basic {expected}":
                return 401, "text/plain", b"log in"
        kind, _, name = path.strip("/").partition("/")
        if kind == "files" and any(name in files for files in self._projects.values()):
            return 200, "application/octet-stream", (self.folder / name).read_bytes()
        if kind != "simple" or name not in self._projects:
            return 404, "text/plain", b"not found"
        files = list(self._projects[name].values())
        if self.html_only or _JSON not in headers.get("Accept", ""):
            page = f"<!DOCTYPE html><html><body>{''.join(map(_anchor, files))}</body></html>"
            return 200, "text/html", page.encode()
        document = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
        return 200, _JSON, json.dumps(document).encode()


def _anchor(file):
    attributes = f'href="{file["url"]}#sha256={file["hashes"]["sha256"]}"'
    if file["requires-python"]:
        attributes += f' data-requires-python="{html.escape(file["requires-python"])}"'
    if file["yanked"]:
        attributes += ' data-yanked=""'
    return f"<a {attributes}>{file['filename']}</a><br>\n"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        status, content_type, body = self.server.registry.answer(path, self.headers)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        # As public indexes do, so that a client which trusts its cache misses a new release.
        self.send_header("Cache-Control", "max-age=600, public")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
