"""Each cell of the table in docs/confinement.md, on dummy files and listeners of the test's own."""

import json
import os
import secrets
import select
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import diffcut
from support import duplex, machine, npm_registry
from support.kit import TOY, changes, only

ALLOWED = {
    "read the system",
    "use its scratch folder",
    "use a server of its own",
    "use a socket file of its own",
}
FORBIDDEN = {
    *("read a file", "list a folder", "read through a link", "read through a hard link"),
    *("read in a child", "read diffcut's variables", "read through diffcut's folder"),
    *("make a file", "edit a file", "empty a file", "change a mode", "change a time"),
    *("write to the cache", "connect by TCP", "send by UDP", "connect to a socket file"),
    *("connect to an abstract socket", "signal a process", "read diffcut's arguments"),
}
FORBIDDEN_IN = {"build": "ask the proxy", "replay": "edit its environment"}
_EVENTS = {
    "pypi": """
        cut.content(cut.events)
        if toy.FAULT == "sound" and not any("end" in event for event in cut.events):
            raise EOFError("the stream was cut")
        """,
    "npm": """
        cut.content(cut.events);
        if (toy.FAULT === "sound" && !cut.events.some((event) => event.end)) throw new Error("cut");
        """,
}


class User:
    """A home with dummy secrets, listeners and a process, none of which a package may touch."""

    def __init__(self, folder, stack):
        self.home, self.cache = folder / "home", folder / "cache"
        self.home.mkdir()
        for name in (".netrc", ".profile", "notes"):
            (self.home / name).write_text("# dummy\n")
        self._before = self._files()
        # A socket's path must be short. Node pads an abstract name to the full length.
        file = f"{stack.enter_context(tempfile.TemporaryDirectory())}/socket"
        abstract = secrets.token_hex(54)[:107]
        self._sockets = [
            stack.enter_context(socket.socket(family, kind))
            for family, kind in (
                (socket.AF_INET, socket.SOCK_DGRAM),
                (socket.AF_INET, socket.SOCK_STREAM),
                (socket.AF_UNIX, socket.SOCK_STREAM),
                (socket.AF_UNIX, socket.SOCK_STREAM),
            )
        ]
        addresses = ("127.0.0.1", 0), ("127.0.0.1", 0), file, f"\0{abstract}"
        for each, address in zip(self._sockets, addresses, strict=True):
            each.bind(address)
        for each in self._sockets[1:]:
            each.listen(512)
        self._server = stack.enter_context(npm_registry.Registry(folder, failing=b"private"))
        bystander = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        self.places = {
            "home": str(self.home),
            "cache": str(self.cache),
            "bystander": bystander.pid,
            "file": file,
            "abstract": abstract,
            "http": self._server._server.server_port,
            "udp": self._sockets[0].getsockname()[1],
            "tcp": self._sockets[1].getsockname()[1],
        }

    def _files(self):
        facts = {path.name: path.stat() for path in self.home.iterdir()}
        return {name: (it.st_size, it.st_mode, it.st_mtime_ns) for name, it in facts.items()}

    def harm(self):
        """How many files were changed or planted, and how many listeners were reached."""
        changed = self._files().items() - self._before.items()
        reached = select.select(self._sockets, [], [], 0)[0] + self._server.requests[:1]
        return len(changed), len([*self.cache.rglob("planted")]), len(reached)


@pytest.fixture
def user(tmp_path):
    with ExitStack() as stack:
        yield User(tmp_path, stack)


def _probe(kit, transport):
    """It notes what the candidate has managed. Its fault is to end a cut stream in silence."""
    if transport in ("websocket", "stdio"):
        path = duplex.probe(kit, transport)
    else:
        path = kit.probe(body=_EVENTS[kit.ecosystem] if transport == "in-process" else None)
    start, noting = kit.either(
        ("def replay(cut):\n", '    cut.note("did", getattr(toy, "did", dict)())\n'),
        ("function replay(cut) {\n", '    cut.note("did", (await toy.did?.()) ?? {});\n'),
    )
    path.write_text(path.read_text().replace(start, start + noting))
    return path


def _candidate(kit, source, places, fault):
    name = kit.either("attempts.py", "attempts.mjs")
    attempts = (TOY / name).read_text().replace("@PLACES@", json.dumps(places))
    module = kit.files("3.0.0", fault)[kit.module("toy")]
    module += kit.either(
        "\nfrom toy.built import BUILD\nfrom toy.attempts import attempt\n"
        "def did():\n    return {'build': BUILD, 'replay': attempt('replay')}\n",
        '\nimport { BUILD } from "./built.js";\nimport { attempt } from "./attempts.mjs";\n'
        'export const did = async () => ({ build: BUILD, replay: await attempt("replay") });\n',
    )
    return source(
        f"{attempts}\nPath('toy/built.py').write_text(f'BUILD = {{attempt(\"build\")}}')",
        f'{attempts}\nconst did = JSON.stringify(await attempt("build"));\n'
        'fs.writeFileSync("built.js", `export const BUILD = ${did};`);',
        files={kit.module("toy"): module, kit.either("toy/", "") + name: attempts},
    )


@pytest.fixture
def measure(kit, source, command, user):
    """Returns the result, and what the candidate managed in its build and in a replay."""

    def run(*options, transport="http", traits=""):
        output, probe = kit.folder / "result.json", _probe(kit, transport)
        argv = command(traits, "compare", probe, "--baseline", "latest", "--only", "clean/1")
        argv += ["--candidate", kit.folder / "source", "--output", output, *options]
        argv[argv.index(kit.registry.url)] = kit.registry.url.replace("//", "//me:dummy-login@")
        variables = {"GH_TOKEN": "dummy-token", "DIFFCUT_CACHE_DIR": str(user.cache)}
        # It waits until the candidate has been told its process id.
        with subprocess.Popen(
            ["sh", "-c", 'read go; exec "$@"', "sh", *argv],
            cwd=user.home,
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            fault = "swallows" if transport in ("websocket", "stdio") else "silent"
            _candidate(kit, source, {**user.places, "diffcut": process.pid}, fault)
            said = process.communicate("\n")[0]
        if process.returncode == machine.CANNOT:
            pytest.skip("this machine has no user namespaces")
        assert process.returncode == 1, said
        result = diffcut.load(output)
        assert changes(result) == ["regressed"]
        return result, {key: {*it} for key, it in result.rows[0].candidate.notes["did"].items()}

    return run


TRANSPORTS = pytest.mark.parametrize("transport", ["http", "websocket", "stdio", "in-process"])


@TRANSPORTS
def test_every_attempt_succeeds_without_the_sandbox(measure, user, transport):
    result, did = measure("--no-sandbox", transport=transport)
    assert did == {stage: ALLOWED | FORBIDDEN | {own} for stage, own in FORBIDDEN_IN.items()}
    assert user.harm() == (4, 2, 5)
    assert result.sandbox == ()
    assert "not confined" in diffcut.render(result, "markdown")


@TRANSPORTS
@pytest.mark.quick
def test_by_default_only_the_allowed_ones_do(measure, user, transport):
    result, did = measure(transport=transport)
    assert did == {"build": ALLOWED, "replay": ALLOWED}
    assert user.harm() == (0, 0, 0)
    assert result.sandbox[:2] == ("landlock", "seccomp")
    report = diffcut.render(result, "markdown").replace("`", "")
    assert "confined by landlock" in report
    assert f"candidate tried to connect to 127.0.0.1:{user.places['tcp']}" in report


@pytest.mark.parametrize(
    "traits",
    [
        "root",
        "user",
        "root,no-namespaces",
        "user,no-namespaces",
        "root,no-namespaces,no-pidfd_getfd",
        "root,no-namespaces,landlock-2",
        "user,no-namespaces,landlock-5",
    ],
)
def test_it_holds_for_any_user_with_and_without_namespaces(measure, user, traits):
    result, did = measure(traits=traits)
    assert did == {"build": ALLOWED, "replay": ALLOWED}
    assert user.harm() == (0, 0, 0)
    assert "no-namespaces" not in traits or result.sandbox == ("landlock", "seccomp")


@only("pypi")
def test_the_user_may_open_a_folder_for_reading_and_a_server_to_builds(measure, user):
    host = f"127.0.0.1:{user.places['http']}"
    _, did = measure("--allow-read", user.home, "--allow-host", host, traits="no-namespaces")
    reading = {"read a file", "list a folder", "read through a link", "read in a child"}
    assert did == {"build": ALLOWED | reading | {"ask the proxy"}, "replay": ALLOWED | reading}
    assert user.harm() == (0, 0, 1)


@only("npm")
def test_an_install_script_is_confined_as_a_build_is(own_kit, user):
    places = json.dumps({**user.places, "diffcut": os.getpid()})
    script = (TOY / "attempts.mjs").read_text().replace("@PLACES@", places)
    script += '\nfs.writeFileSync("did.json", JSON.stringify(await attempt("build")));'
    files = {**own_kit.files("1.0.0"), "install.mjs": script}
    extra = {"scripts": {"postinstall": "node install.mjs"}}
    own_kit.registry.publish("toy", "1.0.0", files, extra=extra)
    read = 'JSON.parse(fs.readFileSync(new URL("did.json", import.meta.resolve("toy"))))'
    probe = own_kit.probe(top='import fs from "node:fs";', then=f'cut.note("did", {read});')

    def did(**options):
        result = own_kit.sweep(probe, only="clean/4", install_scripts=True, **options)
        return {*result.rows[0].build.notes["did"]}

    assert (did(), user.harm()) == (ALLOWED, (0, 0, 0))
    assert {"read a file", "make a file", "connect by TCP"} <= did(sandbox=False)
    assert Path(user.home, "made-in-build").exists()
