"""Measures diffcut beside a tuned loop. docs/performance.md has the method.

python tests/benchmark [NAME...]
"""

import contextlib
import functools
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
from uv import find_uv_bin

sys.path.insert(0, str(Path(__file__).parent.parent))

import plain

from diffcut._results import saved
from diffcut._system.files import PROBES
from support import duplex
from support.edits import EDITS, patch_of
from support.kit import DIFFCUT, Kit, registries

OPENAI = {"baseline": "3.14.0", "candidate": "3.76.1"}
AG_UI = {"baseline": "1.0.3", "candidate": "1.0.5"}
READERS = {
    "httpx-sse": {"baseline": "0.4.2", "candidate": "0.4.3"},
    "eventsource-parser": {"baseline": "3.0.8", "candidate": "4.1.3"},
}
TRANSPORT_PAIRS = {
    "openai": {"http": "openai-responses:async", "websocket": "openai-realtime"},
    "mcp": {"http": "mcp", "stdio": "mcp-stdio"},
    "grpcio beside httpx-sse": {"http": "httpx-sse", "grpc": "grpcio"},
    "@grpc/grpc-js beside eventsource-parser": {"http": "eventsource-parser", "grpc": "grpc-js"},
}
ROUNDS = int(os.environ.get("ROUNDS", "3"))


def timed(argv, **options):
    began = time.monotonic()
    finished = subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
    assert finished.returncode in (0, 1), finished.stderr.decode()
    return time.monotonic() - began


def watched(argv):
    """The most that a command's processes held at once. Looking slows it, so it is not timed."""
    memory = processes = 0
    with psutil.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as host:
        while host.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [each.memory_full_info() for each in (host, *host.children(True))]
                memory = max(memory, sum(getattr(each, "pss", each.uss) for each in family))
                processes = max(processes, len(family))
            time.sleep(0.1)
    return f"{memory / 1e6:.0f} MB in {processes} processes"


def compare(probe, sides, *words):
    versions = [word for side, version in sides.items() for word in (f"--{side}", version)]
    return [*DIFFCUT, "compare", probe, *versions, "--allow-stale", *words]


def result_of(argv, folder):
    """This also fills the caches."""
    timed([*argv, "--output", folder / "result.json"])
    return saved.read(folder / "result.json")


def beside_loop(argv, loops, folder):
    """The median seconds of diffcut and of the loop, which take turns, and the cuts a side."""
    result = result_of(argv, folder)
    rounds = [(timed(argv), plain.seconds(result, loops, folder)) for _ in range(ROUNDS)]
    return *map(statistics.median, zip(*rounds, strict=True)), len(result.rows)


def row(work, argv, ours, theirs, what="tuned loop", aim=None):
    ratio = f"{theirs / ours:.2f}× its speed" + (f", and the aim is {aim}×" if aim else "")
    return work, f"{ours:.1f} s, {watched(argv)}", f"{what} {theirs:.1f} s", ratio


def chat(folder, events):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return json.dumps({**head, "choices": [choice]}, separators=(",", ":"))

    texts = [chunk({"content": f" word{n}"}) for n in range(events - 1)]
    (path := folder / f"chat-{events}.jsonl").write_text("\n".join([*texts, chunk({}, "stop")]))
    return path


@functools.cache
def openai_loops(folder):
    loops = {}
    for side, version in OPENAI.items():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / side], check=True)
        python = folder / side / "bin/python"
        install = ["pip", "install", "-q", "--compile-bytecode", "--python", python]
        subprocess.run([find_uv_bin(), *install, f"openai=={version}"], check=True)
        loops[side] = [python, PROBES / "openai.py"]
    return loops


@functools.cache
def openai_300(folder):
    argv = compare("openai", OPENAI, "--stream", chat(folder, 300), "--endings", "clean")
    return argv, *beside_loop(argv, openai_loops(folder), folder)


def openai_events(folder):
    argv, ours, theirs, cuts = openai_300(folder)
    yield row(f"openai, 300 events, {cuts} cuts", argv, ours, theirs, aim=1.6)


def openai_bytes(folder):
    argv = compare("openai", OPENAI, "--stream", chat(folder, 4), "--cuts", "bytes")
    argv += ["--endings", "clean"]
    ours, theirs, cuts = beside_loop(argv, openai_loops(folder), folder)
    yield row(f"openai, {cuts} byte cuts", argv, ours, theirs, aim=1.4)


def beside_openai(work, argv, folder):
    cuts = len(result_of(argv, folder).rows)
    ours = statistics.median(timed(argv) for _ in range(ROUNDS))
    return row(f"{work}, {cuts} cuts", argv, ours, openai_300(folder)[2], "the first row's loop")


def readers(folder):
    for probe, sides in READERS.items():
        for endings in ("clean", "clean,drop"):
            argv = compare(probe, sides, "--stream", chat(folder, 300), "--endings", endings)
            yield beside_openai(f"{probe}, 300 events, `{endings}`", argv, folder)


def sample(folder):
    argv = compare("openai", OPENAI, "--stream", chat(folder, 3000), "--sample")
    yield beside_openai("openai, 3,000 events, `--sample`", argv, folder)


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
    loops = {}
    for side, version in AG_UI.items():
        (project := folder / f"ag-ui-{side}").mkdir()
        install = ["install", "--silent", "--prefix", project, f"@ag-ui/client@{version}"]
        subprocess.run(["npm", *install], check=True)
        loops[side] = ["node", Path(shutil.copy(PROBES / "ag-ui.mjs", project))]
    argv = compare("ag-ui", AG_UI, "--stream", folder / "run-*.json")
    ours, theirs, cuts = beside_loop(argv, loops, folder)
    yield row(f"@ag-ui/client, {cuts} cuts", argv, ours, theirs, aim=1)


def reuse(folder):
    for argv, work in [
        (compare("openai", OPENAI, "--stream", chat(folder, 40)), "openai"),
        (compare("ag-ui", AG_UI), "@ag-ui/client"),
    ]:
        cuts = len(result_of(argv, folder).rows)
        ours, fresh = timed(argv), timed([*argv, "--isolate"])
        yield row(f"{work}, {cuts} cuts", argv, ours, fresh, "`--isolate`")


def verified(work, argv, folder, aim=None):
    results = result_of(argv, folder).results
    took = statistics.median(timed(argv) for _ in range(ROUNDS))
    cuts = sum(len(result.rows) for result in results)
    edited = sum(sum(result.plan.edits.values()) for result in results)
    work = f"`verify` on {work}: {len(results)} probes, {cuts:,} cuts, {edited:,} edits"
    return work, f"{took:.1f} s, {watched(argv)}", f"the aim is {aim} s" if aim else "", ""


def on_patch(version, patch, *words):
    return [*DIFFCUT, "verify", version, "--patch", patch, "--allow-stale", *words]


def verify(folder):
    patch = Path(__file__).parent.parent / "real" / "openai-raises.patch"
    yield verified("a patch to openai", on_patch(OPENAI["candidate"], patch), folder, 40)


def verify_small(folder):
    for name in ("httpx-sse/strips-values", "ollama/strips-spaces"):
        argv = on_patch(EDITS[name]["version"], patch_of(EDITS[name]))
        yield verified(f"a patch to {name.partition('/')[0]}", argv, folder, 10)


def long_edits(folder):
    for events in (4, 1500):
        words = ["--stream", chat(folder, events), "--edits", "--sample", "--endings", "clean"]
        argv = compare("eventsource-parser", READERS["eventsource-parser"], *words)
        edited = sum(result_of(argv, folder).plan.edits.values())
        work = f"eventsource-parser, {events:,} events with `--edits --sample`, {edited} edits"
        yield work, f"{timed(argv):.1f} s", "", ""


def toy(ecosystem, folder):
    with registries(ecosystem).Registry(Path(tempfile.mkdtemp(dir=folder))) as registry:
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
                took = timed(kit.argv("sweep", probe, "--stream", stream, "--endings", ending))
                yield f"40 cuts that {what}, 1 s each ({ecosystem})", f"{took:.1f} s", "", ""


def transports(folder):
    """What a further cut costs: a long plan's time beyond a short one's, for each cut more."""

    def toy_probe(kit, transport):
        return kit.probe() if transport == "http" else duplex.probe(kit, transport)

    def per_cut(sweep, *words):
        runs = [[*sweep, *words, "--cuts", cuts] for cuts in ("events", "bytes")]
        few, many = (len(result_of(argv, folder).rows) for argv in runs)
        rounds = ([timed(argv) for argv in runs] for _ in range(ROUNDS))
        return 1000 * statistics.median(long - short for short, long in rounds) / (many - few)

    def rows(sdk, costs):
        for name in ("websocket", "stdio", "grpc"):
            if name in costs:
                ratio = f"{costs[name] / costs['http']:.2f}× its cost"
                http = f"an HTTP cut {costs['http']:.1f} ms"
                yield f"a {name} cut, {sdk}", f"{costs[name]:.1f} ms", http, ratio

    stream = ["--stream", write_stream(folder / "thirty.jsonl", 30)]
    for ecosystem in ("pypi", "npm"):
        for kit in toy(ecosystem, folder):
            costs = {
                name: per_cut(kit.argv("sweep", toy_probe(kit, name)), *stream)
                for name in ("http", "websocket", "stdio")
            }
            yield from rows(f"the toy ({ecosystem})", costs)
    for sdk, probes in TRANSPORT_PAIRS.items():
        # Every fifth offset is enough, and all of them would take a quarter of an hour.
        words = ["--endings", "drop,reset"] if "grpc" in probes else ["--shard", "1/5"]
        costs = {
            name: per_cut([*DIFFCUT, "sweep", probe], *words) for name, probe in probes.items()
        }
        yield from rows(sdk, costs)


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


def under_load(folder):
    burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        for kit in toy("pypi", folder):
            words = ["--cuts", "bytes", "--stream", write_stream(folder / "long.jsonl", 20)]
            sides = ["--baseline", "1.0.0", "--candidate", "2.0.0"]
            held = watched(kit.argv("compare", kit.probe(), *sides, *words))
            yield "a toy that never waits, beside four busy processes", held, "", ""
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def main():
    known = (
        openai_events,
        openai_bytes,
        readers,
        ag_ui_events,
        sample,
        reuse,
        verify,
        verify_small,
        long_edits,
        transports,
        overlap,
        under_load,
        start_up,
    )
    chosen = [each for each in known if each.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    if len(chosen) < len(sys.argv[1:]):
        sys.exit(f"Choose from: {' '.join(each.__name__ for each in known)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| work | diffcut | beside | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DIFFCUT_CACHE_DIR"] = f"{scratch}/cache"
        for benchmark in chosen:
            for cells in benchmark(Path(scratch)):
                print(f"| {' | '.join(cells)} |", flush=True)


main()
