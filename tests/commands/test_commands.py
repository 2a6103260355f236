"""The command line, as a process: what goes where, and with which exit code."""

import asyncio
import json
import os
import pty
import signal
import socket
import subprocess
import sys
import time
import venv
import zipfile

import msgspec
import psutil
import pytest

import diffcut
from support.kit import DIFFCUT, only, run

PAIR = ("--baseline", "1.0.0", "--candidate", "latest")
FIX = {"1.0.0": "silent"}


def failed(finished, code, *words):
    assert (finished.returncode, finished.stdout) == (code, ""), finished.stderr
    assert "Traceback" not in finished.stderr
    message = finished.stderr[finished.stderr.index("diffcut: ") :]
    assert len(message.splitlines()) >= 2, "a cause and a next step"
    for word in words:
        assert word in message


@only("pypi")
def test_stdout_has_the_report_alone_and_the_file_renders_to_the_same(kit):
    output = kit.folder / "result.json"
    finished = kit.run("compare", kit.probe(FIX), *PAIR, "--format", "markdown", "--output", output)
    assert finished.returncode == 0
    assert finished.stdout.startswith("**Fixes 1 problem and adds none.**")
    assert "Measuring 10 cuts" in finished.stderr
    assert run("report", output, "--format", "markdown").stdout == finished.stdout
    assert run("report", output, "--format", "json").stdout == diffcut.render(
        diffcut.load(output), "json"
    )


@only("pypi")
def test_the_result_file_has_the_documented_names(kit):
    saved = json.loads(kit.run("compare", kit.probe(FIX), *PAIR, "--format", "json").stdout)
    assert saved["schema"] == 2
    assert (
        saved["package"].items() >= {"ecosystem": "pypi", "name": "toy", "latest": "2.0.0"}.items()
    )
    assert (saved["guard"]["order"], saved["guard"]["waivers"], saved["excluded"]) == (
        "newer-version",
        [],
        [],
    )
    [finding] = saved["findings"]
    assert (finding["change"], finding["example"]) == ("fixed", "hello/as-recorded/events/clean/1")
    row = saved["rows"][1]
    where = {"stream": "hello", "spelling": "as-recorded", "cuts": "events", "ending": "clean"}
    assert row.items() >= {**where, "k": 1, "of": 4, "change": "fixed"}.items()
    seen = {"verdict": "silent", "settled": "finished", "error": None, "delivered": ["Grüße "]}
    assert row["baseline"].items() >= {**seen, "saved": None, "notes": {}, "requests": 1}.items()
    assert row["candidate"]["error"]["type"] == "TruncatedError"


@only("pypi")
def test_colour_is_for_terminals_only(kit):
    argv = kit.argv("compare", kit.probe(FIX), *PAIR)
    assert "\x1b" not in subprocess.run(argv, capture_output=True, text=True).stdout
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen(argv, stdout=theirs, stderr=subprocess.DEVNULL, env=environment):
        assert b"\x1b[" in os.read(ours, 4096)


@only("pypi")
def test_findings_exit_1(kit):
    assert kit.run("compare", kit.probe({"2.0.0": "silent"}), *PAIR).returncode == 1
    assert kit.run("compare", kit.probe(), *PAIR, "--expect-fix").returncode == 1
    assert kit.run("sweep", kit.probe({"2.0.0": "silent"})).returncode == 1
    assert kit.run("sweep", kit.probe()).returncode == 0


def test_unknown_things_exit_2(kit):
    failed(kit.run("sweep", "opnai"), 2, "openai")
    failed(kit.run("sweep", kit.probe(), "--build", "9.9.9"), 2, "9.9.9", "2.0.0")
    failed(kit.run("sweep", kit.probe(), "--build", "./missing.whl"), 2, "missing.whl")
    failed(kit.run("sweep", kit.probe(keys='streams = ["gone.sse"]')), 2, "gone.sse")
    failed(kit.run("check", f"{kit.ecosystem}:nothing", "1.0.0"), 2, "nothing")


@only("pypi")
@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--endings", "dorp"], "Did you mean 'drop'?"),
        (["--spelling", "bom"], "Did you mean '--spellings'?"),
        (["--shard", "4/3"], "I/N"),
        (["--as-of", "yesterday"], "not a date"),
        (["--jobs", "0"], "1 or more"),
        (["--only", "drop"], "names 5 rows"),
        (["--thorough", "--cuts", "bytes"], "--thorough"),
        (["--output", "no/such/folder/x.json"], "Cannot write"),
        (["--with", "a b c"], "a b c"),
        (["--patch", "missing.patch"], "missing.patch"),
        (["--patch", "a", "--patch", "b"], "one file"),
        (["--with", "toy==1.0.0"], "--build"),
    ],
)
def test_bad_options_exit_2(kit, words, named):
    failed(kit.run("sweep", kit.probe(), *words), 2, named)


def test_a_syntax_error_in_a_probe_exits_4_and_names_the_line(kit):
    probe = kit.probe(then="this is not ( valid")
    line = next(n for n, text in enumerate(probe.read_text().splitlines(), 1) if "valid" in text)
    failed(kit.run("compare", probe, *PAIR), 4, "SyntaxError", f"line {line}")


def test_a_failed_install_exits_4(own_kit):
    own_kit.publish("1.0.0", dependencies=["nowhere"])
    failed(own_kit.run("sweep", own_kit.probe()), 4, "nowhere")


def test_an_unreachable_registry_exits_3_and_keeps_the_login_to_itself(kit):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/"
        finished = run("sweep", kit.probe(), "--index-url", url)
    failed(finished, 3, "127.0.0.1")
    assert "hunter2" not in finished.stderr


def test_a_login_reaches_no_result_and_no_file_in_the_cache(own_kit, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(own_kit.folder / "cache"))
    own_kit.registry.login = ("user", "hunter2")
    own_kit.publish("1.0.0", name="parser")
    own_kit.publish("1.0.0", dependencies=["parser"])
    url = own_kit.registry.url.replace("://", "://user:hunter2@")
    finished = run("sweep", own_kit.probe(), "--index-url", url, "--format", "json")
    assert finished.returncode == 0
    assert "hunter2" not in finished.stdout + finished.stderr
    files = [path for path in (own_kit.folder / "cache").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_only_runs_one_row_and_shows_the_sdks_logs_as_text(kit):
    then = kit.either("print('hello \\x1b[2J')", "console.log('hello \\x1b[2J');")
    finished = kit.run("sweep", kit.probe(then=then), "--only", "drop/4", "--format", "json")
    assert [(row["ending"], row["k"]) for row in json.loads(finished.stdout)["rows"]] == [
        ("drop", 4)
    ]
    assert "hello" in finished.stderr
    assert "\x1b" not in finished.stderr


def timeless(result):
    rows = msgspec.to_builtins(result.rows)
    for row in rows:
        for side in ("baseline", "candidate"):
            # A client may finish before the server has asked how far it is.
            row[side].update(elapsed_ms=0, while_open=None)
    return rows


@only("pypi")
def test_three_shards_merged_give_the_rows_of_one_run(kit):
    probe = kit.probe({"1.0.0": "lf-only", "2.0.0": "silent"})
    files = [kit.folder / f"{number}.json" for number in (1, 2, 3)]
    for number, file in enumerate(files, 1):
        diffcut.save(kit.compare(probe, spellings="crlf", shard=f"{number}/3"), file)
    whole = kit.compare(probe, spellings="crlf")
    assert timeless(diffcut.load(*reversed(files))) == timeless(whole)
    assert run("report", *files).returncode == whole.exit_code == 1
    failed(run("report", *files[:2]), 2, "3")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_process_keeps_its_rows_and_resumes(kit, stop):
    hold, output = kit.folder / "hold", kit.folder / "result.json"
    hold.touch()
    then = kit.either(
        f"""
        if text == "Grüße aus " and os.path.exists({str(hold)!r}):
            subprocess.run(["sleep", "100"])
        """,
        f"""
        if (text === "Grüße aus " && fs.existsSync({str(hold)!r})) execFileSync("sleep", ["100"]);
        """,
    )
    top = kit.either(
        "import os, subprocess",
        "import fs from 'node:fs';\nimport { execFileSync } from 'node:child_process';",
    )
    probe = kit.probe({"2.0.0": "silent"}, top=top, then=then, timeout=60)
    words = ("sweep", probe, "--endings=clean", "--jobs=1", "--output", output)
    words += ("--allow-read", kit.folder)
    # A shell starts background jobs with SIGINT ignored, which their children inherit.
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    argv = kit.argv(*words)
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **as_in_a_terminal) as process:
        sleeping = set()
        workers = []
        while not sleeping & {*workers} and process.poll() is None:
            time.sleep(0.05)
            sleeping = {it for it in psutil.process_iter(["name"]) if it.info["name"] == "sleep"}
            workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        said = process.communicate()[1]
    assert (process.returncode, "--resume" in said, "Traceback" in said) == (130, True, False)
    assert workers
    assert not [w for w in psutil.wait_procs(workers, timeout=1)[1] if w.status() != "zombie"]

    partial = diffcut.load(output)
    assert ([row.k for row in partial.rows], partial.plan.complete) == ([0, 1, 4], False)
    assert "ncomplete" in run("report", output).stdout
    hold.unlink()
    failed(kit.run(*words, "--resume", output, "--timeout", "30"), 2, "another probe")
    assert kit.run(*words, "--resume", output).returncode == 1
    resumed = diffcut.load(output)
    assert (resumed.rows[:2], len(resumed.rows), resumed.plan.complete) == (
        partial.rows[:2],
        5,
        True,
    )


@only("pypi")
def test_the_api_can_be_called_from_async_code_and_names_a_wrong_option(kit):
    async def test():
        return kit.sweep(only="clean/4")

    assert asyncio.run(test()).exit_code == 0
    with pytest.raises(diffcut.UsageError, match="Did you mean 'endings'"):
        kit.sweep(ending="drop")


def test_a_new_probe_does_not_pass_for_a_sound_sdk_until_it_is_written(kit):
    made = run("new", f"{kit.ecosystem}:toy", cwd=kit.folder)
    assert made.returncode == 0
    assert kit.run("sweep", made.stdout.strip(), cwd=kit.folder).returncode == 4


def test_help_and_report_load_nothing_heavy():
    code = "import sys, diffcut._commands.cli.main, diffcut._report.formats.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([DIFFCUT[0], "-c", code], text=True).split()
    assert not {"asyncio", "httpx2", "rich", "psutil", "yaml", "unearth", "rattler"} & set(loaded)


def test_the_built_in_probes_are_listed():
    assert {"mcp", "openai", "ag-ui"} <= {
        p["name"] for p in json.loads(run("probes", "--format", "json").stdout)
    }
    failed(run(), 2, "compare")


def test_only_shows_the_traceback_of_a_control_that_fails(kit):
    finished = kit.run("sweep", kit.probe(keys='events = [{ text = "a" }]'), "--only", "clean/0")
    assert finished.returncode == 4
    assert kit.module("toy") in finished.stderr


def test_check_without_a_version_takes_the_one_installed_here(own_kit):
    kit = own_kit
    kit.publish("1.0.0")
    words, here = ("check", f"{kit.ecosystem}:toy"), kit.folder / "project"
    if kit.is_python:
        venv.create(here / ".venv")
        [site] = here.glob(".venv/lib/*/site-packages")
        zipfile.ZipFile(kit.pack("1.0.0")).extractall(site)
    else:
        kit.support.write_project(here / "node_modules" / "toy", "toy", "1.0.0", {})
    plain = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    failed(kit.run(*words, cwd=kit.folder, env=plain), 2, "not installed here")
    assert kit.run(*words, cwd=here, env=plain).returncode == 0
    kit.publish("1.1.0")
    failed(kit.run(*words, cwd=here, env=plain), 3, "1.0.0 is 1 release")


@only("pypi")
def test_output_never_overwrites_an_input(kit):
    probe, patch = kit.probe(), kit.folder / "fix.patch"
    patch.write_text("--- a/toy.py\n")
    for target in (probe, kit.folder / "hello.sse", patch):
        before = target.read_bytes()
        failed(kit.run("sweep", probe, "--patch", patch, "--output", target), 2, "overwrite")
        assert target.read_bytes() == before


def test_on_windows_it_points_to_wsl():
    start = "import runpy, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    argv = [sys.executable, "-c", f"{start}; runpy.run_module('diffcut')", "--version"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, "WSL" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_probes_suffix_may_be_in_capitals(kit):
    probe = kit.probe()
    result = kit.sweep(probe.rename(probe.with_suffix(probe.suffix.upper())), only="clean/4")
    assert (result.probe.name, result.rows[0].build.verdict) == ("probe", "intact")
