"""Measures diffcut beside what people write today. docs/performance.md has the method.

python tests/benchmark [NAME...]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

import plain

import diffcut
from diffcut._system.resources import PROBES
from support.kit import DIFFCUT, Kit, registries

OPENAI = {"baseline": "3.14.0", "candidate": "3.76.1"}
AG_UI = {"baseline": "1.0.3", "candidate": "1.0.5"}
SAMPLED = 3
ROUNDS = 5


def timed(argv, **options):
    """Seconds, and the most memory that the process itself held."""
    began, peak = time.monotonic(), 0
    with psutil.Popen(
        argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    ) as process:
        while True:
            try:
                peak = max(peak, process.memory_info().rss)
                code = process.wait(0.05)
                break
            except psutil.TimeoutExpired:
                continue
        assert code in (0, 1), process.stderr.read().decode()
    return time.monotonic() - began, peak


def compare(folder, probe, sides, *words, **options):
    output = folder / "result.json"
    versions = [word for side, version in sides.items() for word in (f"--{side}", version)]
    argv = [*DIFFCUT, "compare", probe, *versions, "--allow-stale", "--output", output, *words]
    return timed(argv, **options)[0], diffcut.load(output)


def pip_environment(folder, version):
    environment = folder / f"pip-{version}"
    subprocess.run([sys.executable, "-m", "virtualenv", "-q", environment], check=True)
    install = ["install", "-qq", "--no-cache-dir", f"openai=={version}"]
    subprocess.run([environment / "bin/pip", *install], check=True)
    return [environment / "bin/python"]


def warm_loops(result, runtimes, probe, folder):
    seconds = 0
    with plain.serving(result) as urls:
        for side, runtime in runtimes.items():
            took, seen = plain.loop(runtime, probe[side], urls, folder)
            plain.assert_same_verdicts(result, side, result.rows, seen)
            seconds += took
    return seconds


def openai_bytes(folder):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return json.dumps(
            {"id": "c", "model": "m", "object": "chat.completion.chunk", "choices": [choice]}
        )

    stream = folder / "chat.jsonl"
    stream.write_text("\n".join([*(chunk({"content": word}) for word in "abc"), chunk({}, "stop")]))
    compare(folder, "openai", OPENAI)
    ours, result = compare(folder, "openai", OPENAI, "--cuts", "bytes", "--stream", stream)
    runtimes = {side: pip_environment(folder, version) for side, version in OPENAI.items()}
    theirs = warm_loops(result, runtimes, dict.fromkeys(OPENAI, PROBES / "openai.py"), folder)
    work = f"openai, {result.rows[0].of} bytes, {len(result.rows)} cuts a side"
    yield work, f"{ours:.1f} s", f"warm loop {theirs:.1f} s", f"{theirs / ours:.1f}× faster"


def first_run(folder):
    empty = {**os.environ, "DIFFCUT_CACHE_DIR": str(folder / "empty-cache")}
    ours, result = compare(folder, "openai", OPENAI, env=empty)
    theirs = 0
    with plain.serving(result) as urls:
        for side, version in OPENAI.items():
            began = time.monotonic()
            runtime = pip_environment(folder, version)
            theirs += time.monotonic() - began
            picks = range(0, len(urls), len(urls) // SAMPLED)
            runs = [plain.loop(runtime, PROBES / "openai.py", [urls[at]], folder) for at in picks]
            rows = [result.rows[at] for at in picks]
            plain.assert_same_verdicts(result, side, rows, [seen for _, [seen] in runs])
            theirs += statistics.mean(took for took, _ in runs) * len(urls)
    work = f"openai, empty caches, {len(result.rows)} cuts a side"
    yield (
        work,
        f"{ours:.1f} s",
        f"pip, a process a cut {theirs:.1f} s",
        f"{theirs / ours:.1f}× faster",
    )


def ag_ui_events(folder):
    for number in range(10):
        run, message = {"threadId": "t", "runId": "r"}, {"messageId": f"m{number}"}
        events = [
            {"type": "RUN_STARTED", **run},
            {"type": "TEXT_MESSAGE_START", "role": "assistant", **message},
            *(
                {"type": "TEXT_MESSAGE_CONTENT", "delta": f"word {n} ", **message}
                for n in range(15)
            ),
            {"type": "TEXT_MESSAGE_END", **message},
            {"type": "RUN_FINISHED", **run},
        ]
        (folder / f"run-{number}.json").write_text(json.dumps(events))
    compare(folder, "ag-ui", AG_UI)
    probes = {}
    for side, version in AG_UI.items():
        (project := folder / side).mkdir()
        install = ["install", "--silent", "--prefix", project, f"@ag-ui/client@{version}"]
        subprocess.run(["npm", *install], check=True)
        probes[side] = Path(shutil.copy(PROBES / "ag-ui.mjs", project))
    rounds = []
    for _ in range(ROUNDS):
        ours, result = compare(folder, "ag-ui", AG_UI, "--stream", folder / "run-*.json")
        look_up = timed([*DIFFCUT, "check", "npm:@ag-ui/client", "latest"])[0]
        theirs = warm_loops(result, {side: ["node"] for side in AG_UI}, probes, folder)
        rounds.append((ours, look_up, theirs))
    ours, look_up, theirs = map(statistics.median, zip(*rounds, strict=True))
    beside = f"warm loop {theirs:.1f} s + look-up {look_up:.1f} s"
    work = f"@ag-ui/client, {len(result.rows)} cuts a side"
    yield work, f"{ours:.1f} s", beside, f"{ours / (theirs + look_up):.2f} of the time"


def toy(ecosystem, folder):
    with registries(ecosystem).Registry(folder / ecosystem) as registry:
        kit = Kit(ecosystem, registry, folder)
        kit.publish("1.0.0")
        kit.publish("2.0.0")
        kit.compare(only="clean/4")
        yield kit


def write_stream(path, events):
    path.write_text('{"text": "some words of text"}\n' * (events - 1) + '{"end": true}\n')
    return path


def overlap(folder):
    stream = write_stream(folder / "forty.jsonl", 40)
    for ecosystem in ("pypi", "npm"):
        for kit in toy(ecosystem, folder):
            probe = kit.probe({"2.0.0": "waits"}, timeout=1)
            for ending, what in [("stall", "time out"), ("clean", "hang and are repeated")]:
                took, _ = timed(kit.argv("sweep", probe, "--stream", stream, "--endings", ending))
                yield f"40 cuts that {what}, 1 s each ({ecosystem})", f"{took:.1f} s", "", ""


def start_up(folder):
    def best(*argv):
        def once():
            began = time.monotonic()
            subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
            return time.monotonic() - began

        return min(once() for _ in range(10))

    bare = best(sys.executable, "-c", "")
    sample = Path(__file__).parent.parent / "samples" / "schema-1" / "compare.json"
    for words in (["--help"], ["report", sample]):
        took = best(*DIFFCUT, *words)
        yield (
            f"diffcut {words[0]}",
            f"{took:.2f} s",
            f"bare Python {bare:.2f} s",
            f"+{took - bare:.2f} s",
        )


def scaling(folder):
    for kit in toy("pypi", folder):
        earlier = None
        for count in (1, 10):
            for number in range(count):
                write_stream(folder / f"long-{number}.jsonl", 67)
            words = [
                "--cuts",
                "bytes",
                "--stream",
                folder / "long-*.jsonl",
                "--output",
                folder / "out",
            ]
            sides = ["--baseline", "1.0.0", "--candidate", "2.0.0"]
            took, peak = timed(kit.argv("compare", kit.probe(), *sides, *words))
            rows = diffcut.load(folder / "out").rows
            assert {row.change for row in rows} == {"unchanged"}
            ratio = f"{took / earlier:.1f}× the time" if earlier else ""
            yield f"{len(rows):,} cuts a side", f"{took:.1f} s", f"host {peak / 1e6:.0f} MB", ratio
            earlier = took


def main():
    known = (openai_bytes, first_run, ag_ui_events, overlap, start_up, scaling)
    chosen = [each for each in known if each.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    if len(chosen) < len(sys.argv[1:]):
        sys.exit(f"Choose from: {' '.join(each.__name__ for each in known)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| work | diffcut | beside | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DIFFCUT_CACHE_DIR"] = f"{scratch}/cache"
        for benchmark in chosen:
            (folder := Path(scratch, benchmark.__name__)).mkdir()
            for row in benchmark(folder):
                print(f"| {' | '.join(row)} |", flush=True)


main()
