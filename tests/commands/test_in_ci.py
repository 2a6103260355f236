"""What a CI job does to the command line: its log, its containers and its signals."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

import diffcut
from diffcut._model.observed import Raised
from diffcut._model.records import ProbeInfo
from diffcut._system import machine
from support import results
from support.kit import only, run

COMMANDS = "x ##[error]a\n::set-output name=a::b\n \t::stop-commands::c\r::error::d ###[e]"


def commands_in(*outputs):
    """As the runner finds them: it splits at CR and LF, and trims the start of each line."""
    lines = (line for output in outputs for line in re.split(r"[\r\n]", output))
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize("form", ["terminal", "markdown", "json", "html", "comment"])
def test_no_text_of_a_result_file_becomes_a_workflow_command(tmp_path, form):
    said = replace(results.REPORTED, error=Raised("Error", COMMANDS), content=COMMANDS)
    result = results.comparison(
        [results.changed("changed", 1, candidate=said)],
        probe=ProbeInfo(COMMANDS),
        cautions=(COMMANDS,),
        command=COMMANDS,
    )
    diffcut.save(result, path := tmp_path / "result.json")
    words = (
        ["comment", "--dry-run", "--pr=a/b#1"]
        if form == "comment"
        else ["report", "--format", form]
    )
    done = run(*words, path)
    assert "set-output" in done.stdout
    assert commands_in(done.stdout, done.stderr, path.read_text()) == []
    if form == "json":
        assert json.loads(done.stdout)["command"] == COMMANDS


@only("pypi")
def test_no_name_message_or_log_becomes_a_workflow_command(kit):
    failing = kit.probe(name="##[error]probe", top=f"raise ValueError({COMMANDS!r})")
    printing = kit.probe(then=f"print({COMMANDS!r})")
    for done in (
        kit.run("sweep", failing),
        kit.run("sweep", printing, "--only", "clean/4"),
        run("report", COMMANDS),
        run(COMMANDS),
    ):
        assert "set-output" in done.stderr
        assert commands_in(done.stdout, done.stderr) == []


@only("pypi")
def test_a_suggested_command_keeps_the_format_and_the_output(kit):
    output = kit.folder / "my result.json"
    done = kit.run("sweep", kit.probe(), "--build=1.0.0", "--format=json", "--output", output)
    [suggested] = (shlex.split(line) for line in done.stderr.splitlines() if line[:3] == "  d")
    assert json.loads(run(*suggested[1:]).stdout)["build"]["version"] == "2.0.0"
    assert "--output" not in diffcut.load(output).command


@only("pypi")
@pytest.mark.parametrize("cache_too", [False, True])
def test_a_result_that_cannot_be_written_is_printed_and_saved_elsewhere(
    kit, monkeypatch, cache_too
):
    (folder := kit.folder / "out").mkdir()
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(kit.folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(kit.folder))
    if cache_too:
        (kit.folder / "cache/diffcut-v2").mkdir(parents=True)
        (kit.folder / "cache/diffcut-v2/results").touch()
    probe = kit.probe(top=f"import shutil; shutil.rmtree({str(folder)!r}, True)")
    done = kit.run("sweep", probe, "--output", folder / "result.json", "--no-sandbox")
    assert (done.returncode, "No defect found" in done.stdout) == (2, True)
    saved = re.search(r"saved in (\S+) instead", done.stderr)[1]
    assert (len(diffcut.load(saved).rows), "/cache/" in saved) == (10, not cache_too)


@only("pypi")
def test_a_cache_with_no_room_is_named_and_the_index_is_not_blamed(kit, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(kit.folder / "cache"))
    monkeypatch.setenv("PIP_INDEX_URL", kit.registry.url)
    argv = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *kit.argv("sweep", kit.probe())]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, "Cannot write to the cache" in done.stderr) == (4, True), done.stderr


def test_a_user_with_no_home_and_no_passwd_entry_can_measure(kit):
    code = (
        "import pwd, sys; pwd.getpwuid = {}.__getitem__; "
        "from diffcut._commands.cli.main import main; sys.exit(main())"
    )
    argv = [sys.executable, "-c", code, *kit.argv("sweep", kit.probe(), "--only=clean/4")[3:]]
    variables = {"PATH": os.environ["PATH"], "TMPDIR": str(kit.folder)}
    done = subprocess.run(argv, env=variables, cwd=kit.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (kit.folder / "~").exists()


@pytest.mark.parametrize("sigint", [signal.SIG_DFL, signal.SIG_IGN])
def test_sigterm_during_the_audit_keeps_the_rows(kit, sigint):
    """The audit's process is the first to meet a late cut before any other."""
    mark, output = kit.folder / "auditing", kit.folder / "result.json"
    top = kit.either("import os, time\nRUNS = []", "import fs from 'node:fs';\nconst RUNS = [];")
    body = kit.either(
        f"""
        RUNS.append(1)
        if len(RUNS) == 1 and 0 < len(cut.events) < 4 and os.path.exists({str(mark)!r} + ".on"):
            open({str(mark)!r}, "w").close()
            time.sleep(60)
        if len(RUNS) > 40:
            open({str(mark)!r} + ".on", "w").close()
        cut.content(list(toy.stream(cut.url, 5)))
        """,
        f"""
        if (RUNS.push(1) === 1 && cut.events.length % 4 && fs.existsSync({str(mark)!r} + ".on")) {{
          fs.writeFileSync({str(mark)!r}, "");
          await new Promise((resolve) => setTimeout(resolve, 60_000));
        }}
        if (RUNS.length > 10) fs.writeFileSync({str(mark)!r} + ".on", "");
        for await (const item of toy.stream(cut.url, 5)) cut.content(item);
        """,
    )
    probe = kit.probe(top=top, body=body, timeout=60)
    argv = kit.argv("sweep", probe, "--cuts=bytes", "--jobs=1", "--no-sandbox", "--output", output)
    start = {"preexec_fn": lambda: signal.signal(signal.SIGINT, sigint)}
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **start) as process:
        while not mark.exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        process.terminate()
        said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said) == (130, False), said
    assert len(diffcut.load(output).rows) > 40


GROUPS = {
    "version 2": {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/cpu.max": "50000 100000\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/memory.max": "1000\n",
        "sys/fs/cgroup/job/memory.current": "900\n",
        "sys/fs/cgroup/job/memory.stat": "anon 600\ninactive_file 300\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.current": "900\n",
    },
    # A container sees its own group at the top, under the path that the host knows it by.
    "version 1": {
        "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "900\n",
        "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300\n",
    },
}


@pytest.mark.parametrize("version", GROUPS)
def test_a_containers_limits_count(tmp_path, monkeypatch, version):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in GROUPS[version].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.cores(tmp_path), machine.free_memory(tmp_path)) == (1, 400)
    assert machine.cores(tmp_path / "no limits") == 64


@only("pypi")
def test_waits_overlap_where_the_system_has_no_proc(kit, monkeypatch):
    """Each cut goes on only once more of them are waiting than there are cores."""
    (waiting := kit.folder / "waiting").mkdir()
    listdir = os.listdir
    monkeypatch.setattr(
        os, "listdir", lambda at: listdir("/absent" if str(at)[-5:] == "/task" else at)
    )
    monkeypatch.setattr(machine, "_words", lambda *_: [])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: [0], raising=False)
    body = f"""
        import os, time
        if len(cut.events) < 4:
            open(os.path.join({str(waiting)!r}, str(len(cut.events))), "w").close()
            while len(os.listdir({str(waiting)!r})) < 4:
                time.sleep(0.3)
        cut.content(list(toy.stream(cut.url, 5)))
    """
    result = kit.sweep(kit.probe(body=body), endings="clean", isolate=True, sandbox=False)
    assert result.exit_code == 0
