"""The toy's git repository, and a git server on loopback."""

import gzip
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.serving import Serving

PULL = "https://github.com/acme/toy/pull/7"


class Repo:
    """Toy's repository. Its release 1.0.0 ends a cut stream in silence."""

    def __init__(self, kit, version="1.0.0", tag="v1.0.0", folder="repo"):
        self.kit, self.version, self.folder = kit, version, kit.folder / folder
        self.url = f"git+{self.folder.as_uri()}"
        self.folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.write("silent")
        self.start = self.commit("Start")
        self.commit("Release")
        self.git("tag", tag)

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(
            ["git", *identity, *words], cwd=self.folder, text=True
        ).strip()

    def write(self, fault, version=None):
        files = self.kit.files("any", fault)
        self.kit.support.write_project(self.folder, "toy", version or self.version, files)

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def fix(self, start="main", version=None):
        self.git("checkout", "-qb", "fix", start)
        self.write("sound", version)
        head = self.commit("Fix")
        self.git("checkout", "-q", "main")
        return head

    def open_pull(self, monkeypatch):
        """What GitHub keeps for a pull request from the branch `fix`."""
        self.git("update-ref", "refs/pull/7/head", "fix")
        self.git("checkout", "-q", "--detach", "main")
        self.git("merge", "-q", "--no-ff", "-m", "Merge", "fix")
        self.git("update-ref", "refs/pull/7/merge", "HEAD")
        self.git("checkout", "-q", "main")
        monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
        monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{self.folder.as_uri()}.insteadOf")
        monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/acme/toy.git")


def compare(kit, candidate, **options):
    return kit.compare(
        **{"baseline": "latest", "candidate": candidate, "only": "clean/1", **options}
    )


class GitServer(Serving):
    """Serves the repositories in a folder with git's own backend. Its attributes may be changed."""

    def __init__(self, folder):
        self.folder = folder
        self.filters = True
        self.authorization = None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.git = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (path, _, query) = self.server.git, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != server.authorization:
            self.send_error(403)
            return
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path.replace(".git/", "/"),
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        argv = ["git", "-c", f"uploadpack.allowFilter={server.filters}", "http-backend"]
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") else body
        answer = subprocess.run(argv, input=body, env=variables, capture_output=True).stdout
        status = b"404 Not Found" if answer.startswith(b"Status: 404") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 %b\r\n%b" % (status, answer))

    do_POST = do_GET

    def log_message(self, *_):
        pass
