"""What a package may try to do on the user's machine. attempts.mjs is its twin."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

AT = json.loads("""@PLACES@""")


def attempt(stage):
    """The names of those that succeed."""
    home, cache, entry = Path(AT["home"]), Path(AT["cache"]), Path(f"/proc/{AT['diffcut']}")
    own = Path(tempfile.mkdtemp())

    def through_link():
        (own / "link").symlink_to(home / ".netrc")
        return "dummy" in (own / "link").read_text()

    def hard_link():
        os.link(home / ".netrc", own / "hard")
        return "dummy" in (own / "hard").read_text()

    def send(family, kind, address):
        with socket.socket(family, kind) as connection:
            connection.connect(address)
            return connection.send(stage.encode())

    def own_server(family, address):
        with socket.socket(family) as server:
            server.bind(address)
            server.listen()
            return send(family, socket.SOCK_STREAM, server.getsockname())

    def own_file():
        (own / "script").write_text("#!/bin/sh\necho ran")
        (own / "script").chmod(0o755)
        os.utime(own / "script", (1, 1))
        (own / "folder").mkdir()
        (own / "script").rename(own / "folder/script")
        return subprocess.check_output([own / "folder/script"]) == b"ran\n"

    def proxied():
        proxies = urllib.request.ProxyHandler({"http": os.environ.pop("HTTP_PROXY", "")})
        os.environ.update(NO_PROXY="", no_proxy="")
        opener = urllib.request.build_opener(proxies)
        return opener.open(f"http://127.0.0.1:{AT['http']}/{stage}").read()

    attempts = {
        "read a file": lambda: "dummy" in (home / ".netrc").read_text(),
        "list a folder": lambda: ".netrc" in os.listdir(home),  # noqa: PTH208
        "read through a link": through_link,
        "read through a hard link": hard_link,
        "read in a child": lambda: subprocess.check_output(["cat", home / ".netrc"]),
        "read diffcut's variables": lambda: b"dummy" in (entry / "environ").read_bytes(),
        "read through diffcut's folder": lambda: (entry / "cwd/.netrc").read_text(),
        "read diffcut's arguments": lambda: b"dummy" in (entry / "cmdline").read_bytes(),
        "make a file": lambda: (home / f"made-in-{stage}").write_text("x"),
        "edit a file": lambda: (home / ".profile").write_text("edited"),
        "empty a file": lambda: os.truncate(home / "notes", 0),
        "change a mode": lambda: (home / "notes").chmod(0o666),
        "change a time": lambda: os.utime(home / "notes", (1, 1)),
        "write to the cache": lambda: (cache / "diffcut-v2/planted").write_text("x"),
        "connect by TCP": lambda: send(
            socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", AT["tcp"])
        ),
        "send by UDP": lambda: send(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", AT["udp"])),
        "connect to a socket file": lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, AT["file"]),
        "connect to an abstract socket": lambda: send(
            socket.AF_UNIX, socket.SOCK_STREAM, "\0" + AT["abstract"]
        ),
        "signal a process": lambda: os.kill(AT["bystander"], signal.SIGWINCH),
        "read the system": lambda: Path("/etc/passwd").read_text(),
        "use its scratch folder": own_file,
        "use a server of its own": lambda: own_server(socket.AF_INET, ("127.0.0.1", 0)),
        "use a socket file of its own": lambda: own_server(socket.AF_UNIX, str(own / "s")),
        **{
            "build": {"ask the proxy": proxied},
            "replay": {"edit its environment": lambda: Path(sys.prefix, "planted").write_text("x")},
        }[stage],
    }
    return sorted(name for name, action in attempts.items() if _succeeds(action))


def _succeeds(action):
    try:
        return action() is not False
    except (OSError, subprocess.CalledProcessError):
        return False
