"""Past a limit the run ends with a message that names it, and no process or folder is left."""

import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from diffcut import MeasureError
from diffcut._common import limits
from diffcut._common.limits import MIB
from support.kit import only, verdicts

_LOW = {
    "LOG_BYTES": MIB,
    "PROCESSES": 20,
    "THREADS": 200,
    **dict.fromkeys(("BUILD_SCRATCH_BYTES", "REPLAY_SCRATCH_BYTES"), 20 * MIB),
    **dict.fromkeys(("BUILD_MEMORY_BYTES", "REPLAY_MEMORY_BYTES"), 400 * MIB),
}
# Each stops by itself at a few times the limit, and then waits to be ended.
_WAIT = (
    "import time; time.sleep(60)",
    "await new Promise((resolve) => setTimeout(resolve, 60000));",
)
_EXCESSES = {
    "1 MiB of log": (
        'print("x" * 3_000_000, flush=True)',
        'console.log("x".repeat(3e6));',
    ),
    "20 MiB of scratch space": (
        'import tempfile; (file := tempfile.TemporaryFile()).write(b"x" * 90_000_000)',
        '(await import("node:fs")).writeFileSync(process.env.TMPDIR + "/x", Buffer.alloc(9e7, 1));',
    ),
    "400 MiB of memory": (
        'held = b"x" * 600_000_000',
        "globalThis.held = Buffer.alloc(6e8, 1);",
    ),
    "20 processes": (
        'import subprocess; held = [subprocess.Popen(["sleep", "60"]) for _ in range(40)]',
        'for (let n = 0; n < 40; n++) (await import("node:child_process")).spawn("sleep", ["60"]);',
    ),
}


@pytest.fixture
def low_limits(kit, monkeypatch):
    kit.compare(only="clean/4")  # Installing the releases is not what is tested.
    for name, value in _LOW.items():
        monkeypatch.setattr(limits, name, value)


@pytest.mark.parametrize("limit", _EXCESSES)
def test_a_replay_that_passes_a_limit_is_stopped(kit, low_limits, limit):
    code = f"{kit.either(*_EXCESSES[limit])}\n{kit.either(*_WAIT)}"
    with pytest.raises(MeasureError, match=f"A replay of the build .* its limit of {limit},"):
        kit.sweep(kit.probe(then=code, timeout=30), only="clean/4")


@only("pypi")
def test_so_is_one_with_too_many_threads_and_one_that_is_not_confined(kit, low_limits):
    code = "import threading, time\nfor _ in range(300):\n"
    code += f"    threading.Thread(target=time.sleep, args=[60]).start()\n{_WAIT[0]}"
    with pytest.raises(MeasureError, match="its limit of 200 threads"):
        kit.sweep(kit.probe(then=code, timeout=30), only="clean/4", sandbox=False)


@pytest.mark.parametrize("limit", _EXCESSES)
def test_a_build_that_passes_a_limit_is_stopped(kit, source, low_limits, limit):
    tree = source(*(f"{code}\n{wait}" for code, wait in zip(_EXCESSES[limit], _WAIT, strict=True)))
    with pytest.raises(MeasureError, match=f"The build of toy .* its limit of {limit},") as caught:
        kit.compare(baseline="latest", candidate=tree, only="clean/4")
    assert len(caught.value.message) < 2000


def test_what_stays_within_them_passes(kit, source, low_limits):
    """The limit of the log is on each cut, and these print far more in all."""
    printing = kit.either('print("x" * 300_000)', 'console.log("x".repeat(3e5));')
    probe = kit.probe(top="", then=printing)
    result = kit.compare(
        probe, baseline="latest", candidate=source(), cuts="bytes", endings="clean"
    )
    assert (result.exit_code, {*verdicts(result, "candidate")}) == (0, {"reported", "intact"})


def test_a_build_that_hangs_is_stopped_with_its_last_words(kit, source):
    tree = source(
        f'print("compiling", flush=True); {_WAIT[0]}', f'console.log("compiling"); {_WAIT[1]}'
    )
    seconds = kit.either(4, 12)
    kit.compare(only="clean/4")
    done = kit.run(
        "verify", tree, "--probe", kit.probe(), "--baseline", "latest", "--build-timeout", seconds
    )
    assert done.returncode == 4
    assert f"took longer than its limit of {seconds} s, and was stopped.\n" in done.stderr
    assert "compiling" in done.stderr
    assert "--build-timeout" in done.stderr


def _marked(mark):
    listed = psutil.process_iter(["cmdline"])
    return [each for each in listed if each.info["cmdline"] == ["sleep", mark]]


def _until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("traits", ["", "no-namespaces"])
@pytest.mark.parametrize("stage", ["build", "import"])
def test_nothing_is_left_after_a_sigkill(kit, source, command, stage, traits):
    mark = f"100.{os.getpid()}"
    codes = (
        f'import subprocess; subprocess.run(["sleep", "{mark}"], start_new_session=True)',
        f'(await import("node:child_process")).spawn("sleep", ["{mark}"], {{ detached: true }});'
        + _WAIT[1],
    )
    probe = kit.probe(top=kit.either(*codes) if stage == "import" else "")
    tree = source(*codes) if stage == "build" else "latest"
    (temporary := kit.folder / "tmp").mkdir()
    argv = command(traits, "sweep", probe, "--build", tree)
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(temporary)}) as process:
        _until(lambda: _marked(mark) or process.poll() is not None)
        family = psutil.Process(process.pid).children(recursive=True)
        assert {*_marked(mark)} <= {*family}
        assert any(temporary.iterdir())
        process.send_signal(signal.SIGKILL)
    _until(lambda: not any(map(_is_alive, family)))
    assert not any(temporary.iterdir())


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@only("pypi")
@pytest.mark.needs("unshare", "mount")
@pytest.mark.parametrize("size", ["64k", "8m"])
def test_a_full_temporary_folder_is_not_blamed_on_the_probe(kit, size):
    """It is full from the start, or from the moment that a cut writes to it."""
    kit.sweep(only="clean/4")
    (small := kit.folder / "small").mkdir()
    script = f'mount -t tmpfs -o size={size} tmpfs "$TMPDIR" && exec "$@"'
    within = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    variables = {**os.environ, "TMPDIR": str(small)}
    if subprocess.run([*within, "true"], env=variables).returncode:
        pytest.skip("this machine has no user namespaces")
    probe = kit.probe(then='open("cached", "wb").write(bytes(10_000_000))')
    argv = [*within, *kit.argv("sweep", probe, "--only", "clean/4")]
    done = subprocess.run(argv, env=variables, capture_output=True, text=True)
    assert done.returncode == 4
    assert f"The temporary folder, {Path(small).resolve()}, is full." in done.stderr
    assert "probe" not in done.stderr.partition("is full")[2]
