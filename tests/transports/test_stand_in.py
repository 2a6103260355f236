"""The child process of the stdio transport: how it may be started, and that it always ends."""

import asyncio
import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time

import psutil
import pytest

from diffcut._transports import stdio
from support.kit import only

STDIO = 'transport = "stdio"\nevents = [{ text = "a" }, { end = true }]'


def stand_ins(folder):
    """The stand-ins and their relays work in a folder below the run's temporary one."""
    found = []
    for each in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if each.cwd().startswith(str(folder)) and ".server" in each.cwd():
                found.append(each)
    return found


def until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@only("pypi")
@pytest.mark.parametrize(
    "start",
    [
        '[shutil.copy(cut.command, "my tool"), "--json", "a b", "$(x)"], executable="./my tool"',
        '["tool"], env={"PATH": os.symlink(cut.command, "tool") or ".", "IFS": "e", "n": "9"}',
        '[cut.command], env={}, cwd="/", stdin=subprocess.DEVNULL, start_new_session=True',
        'f"exec {cut.command} <&-", shell=True',
        '[cut.command], stdin=open(__file__, "rb")',
    ],
)
def test_it_works_under_any_name_arguments_and_environment(kit, start):
    body = f"""
        with subprocess.Popen({start}, stdout=subprocess.PIPE) as child:
            cut.content([json.loads(line) for line in child.stdout])
        return child.returncode
    """
    path = kit.probe(body=body, keys=STDIO, top="import json, os, shutil, subprocess")
    result = kit.sweep(path)
    assert [(row.build.content, row.build.settled) for row in result.rows] == [
        ([{"text": "a"}, {"end": True}][:k], status) for status in (0, 1) for k in range(3)
    ]


@only("pypi")
def test_children_that_start_at_once_each_get_the_stream(kit):
    body = """
        children = [subprocess.Popen(cut.command, stdout=subprocess.PIPE) for _ in range(5)]
        cut.content([child.communicate()[0].decode() for child in children])
    """
    [row] = kit.sweep(
        kit.probe(body=body, keys=STDIO, top="import subprocess"), only="clean/2"
    ).rows
    assert (row.build.content, row.build.requests) == (['{"text":"a"}\n{"end":true}\n'] * 5, 5)


@pytest.mark.parametrize("shell", ["sh", "bash", "dash"])
def test_every_byte_is_written_as_it_is(shell):
    if not shutil.which(shell):
        pytest.skip(f"this machine has no {shell}")
    for data in (bytes(range(256)), b"-n\0\0'%s\\\0", random.Random(1).randbytes(200_000)):
        assert subprocess.check_output([shell], input=stdio._printing(data)) == data


LEAVES_IT = """
    children.append(subprocess.Popen(
        cut.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, env={}
    ))
    os.read(children[-1].stdout.fileno(), 1)
"""
TOP = "import os, subprocess, time\nchildren = []"


@only("pypi")
@pytest.mark.parametrize("how", ["", "children[-1].kill()"])
def test_it_ends_with_its_cut_even_when_it_is_stuck_in_a_write(kit, how, monkeypatch):
    body = f"{LEAVES_IT}    {how}"
    (kit.folder / "long.jsonl").write_text(f'"{"x" * 200_000}"\n' * 2)
    keys = 'transport = "stdio"\nstreams = ["long.jsonl"]'
    monkeypatch.setattr(tempfile, "tempdir", str(kit.folder))
    close, left = stdio._Server.close, []

    async def close_and_look(server):
        await close(server)
        left.append(not until(lambda: not stand_ins(server._folder)))

    monkeypatch.setattr(stdio._Server, "close", close_and_look)
    kit.sweep(kit.probe(body=body, keys=keys, top=TOP), endings="stall", only="stall/2")
    assert set(left) == {False}


@only("pypi")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("size", [1, 200_000])
def test_it_ends_when_diffcut_is_stopped(kit, how, size):
    (kit.folder / "long.jsonl").write_text(f'"{"x" * size}"\n')
    keys = 'transport = "stdio"\nstreams = ["long.jsonl"]\nreplies = [{ when = {}, stream = true }]'
    ask = 'children[-1].stdin.write(b"go\\n"); children[-1].stdin.flush()\n    ' * (size > 1)
    body = LEAVES_IT.replace("os.read(", f"{ask}time.sleep(60) or os.read(")
    scratch = kit.folder / "tmp"
    scratch.mkdir()
    argv = kit.argv("sweep", kit.probe(body=body, keys=keys, top=TOP, timeout=60))
    variables = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(argv, env=variables, stderr=subprocess.PIPE, text=True) as host:
        assert until(lambda: len(stand_ins(scratch)) == 2)
        time.sleep(0.2)
        host.send_signal(how)
        assert "Traceback" not in host.communicate()[1]
    assert until(lambda: not stand_ins(scratch))


def test_it_does_not_wait_for_a_server_that_is_gone(tmp_path):
    async def leave_files():
        server = stdio.Stdio().serve(None, None, tmp_path / "cut.server")
        subprocess.run(["cp", "-a", tmp_path / "cut.server", tmp_path / "kept"], check=True)
        await server.close()
        return server.address.command

    command = asyncio.run(leave_files())
    assert subprocess.run([tmp_path / "kept" / "server"], timeout=30).returncode == 1
    (tmp_path / "kept").rename(tmp_path / "cut.server")
    assert subprocess.run([command], timeout=30).returncode == 1


def test_a_client_that_waits_for_the_exit_before_it_reads_does_not_hang(kit):
    body = kit.either(
        """
        with subprocess.Popen(cut.command, stdout=subprocess.PIPE) as child:
            status = child.wait(cut.timeout)
            cut.content(child.stdout.read().decode())
        return status
        """,
        """
        const { status, stdout } = spawnSync(cut.command, { timeout: cut.timeout * 1000 });
        cut.content(String(stdout));
        return status;
        """,
    )
    top = kit.either("import subprocess", 'import { spawnSync } from "node:child_process";')
    [row] = kit.sweep(kit.probe(body=body, keys=STDIO, top=top, timeout=1), only="drop/1").rows
    assert (row.build.verdict, row.build.settled) == ("reported", 1)
    assert row.build.content == '{"text":"a"}\n'
