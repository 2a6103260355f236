"""Real workers run code in which a comment says what should become of each changed line."""

import difflib
import re

import pytest

from diffcut._coverage.lines_run import coverage_of
from diffcut._model.records import Missed, Outcome, Row
from diffcut._runner.tracing import in_order
from support.kit import only

NOTE = re.compile(r" +(?:#|//) (ran|missed|import|idle)$", re.MULTILINE)


def check(builds, files, **options):
    """The baseline is the same code without the comments, so each line changes on both sides."""
    files = {builds.main: files} if isinstance(files, str) else files
    old = {path: NOTE.sub("", text) for path, text in files.items()}
    reach = builds.reach(old, files, **options)
    coverage = coverage_of([reach])
    expected = {"ran": set(), "missed": set(), "import": set(), "idle": set()}
    for path, text in files.items():
        for number, line in enumerate(text.split("\n"), 1):
            if note := NOTE.search(line):
                expected[note[1]] |= {(path, removed, number) for removed in (False, True)}
    assert coverage.untold == ()
    assert {line[1:] for line in reach.ran} == expected["ran"]
    assert {(m.path, m.removed, n) for m in coverage.missed for n in m.lines} == expected["missed"]
    assert coverage.on_import == len(expected["import"])
    assert coverage.ran == len(expected["ran"])
    assert coverage.changed == len(expected["ran"] | expected["missed"])
    return coverage


PYTHON = '''\
"""A docstring.
"""  # idle
from typing import TYPE_CHECKING, overload  # import
if TYPE_CHECKING:  # idle
    import nothing  # idle
twice = lambda n: 2 * n  # ran
never = lambda n: n  # missed

class Stream:
    size: int = 3  # import
    @overload
    def read(self, k: str) -> str: ...  # idle
    def read(  # import
        self, k
    ) -> int:  # idle
        """Reads."""  # idle
        later: int  # idle
        # A comment.  # idle
        found = dict(  # ran
            constant=1,  # ran
            either=k
            if k < 9  # ran
            else "large",  # missed
            both=k > 9
            and twice(k),  # missed
            each=[
                n  # missed
                for n in ()  # ran
            ],  # idle
            text=f"""
            {k}  # ran
            """,
        )  # idle
        try:  # idle
            [0, 1, 2][k]  # ran
        except IndexError:  # ran
            pass  # ran
        except KeyError:  # missed
            raise  # missed
        else:  # idle
            while True:  # ran
                break  # ran
        return found
    def close(self): return None  # missed

def run(k):
    Stream().read(k)
    if k == 2:
        return twice(k)  # ran
    elif k == 9:  # ran
        return "nine"  # missed
    if k == 1:
        int("one")
        return "after a call that raises"  # missed
'''
JAVASCRIPT = """\
/* A comment, with 東京 😀.
*/  // idle
import "node:os";  // import
export { twice as null };  // import
const twice = (n) => 2 * n;  // ran
const never = (n) => n  // missed

class Stream {
  static size = 3;  // import
  count = 0;  // ran
  read(k) {  // ran
    "use strict"
    const found = Object.assign(  // ran
      {  // idle
        constant: 1,  // ran
        either: k < 9  // ran
          ? k
          : "large",  // missed
        both: k > 9 &&
          twice(k),  // missed
        each: [].map(
          (n) => n,  // missed
        ),  // idle
      },
    )
    try {  // idle
      [[0], [1]][k][0]  // ran
    } catch (error) {  // ran
      k += 0  // ran
    } finally {  // idle
      outer: for (let n = 0; n < 2; n++)  // ran
        for (;;) continue outer  // ran
    }  // idle
    switch (k) {
      case 3:  // ran
        break  // ran
      case 9:  // missed
      default:
    }
    return found
  }
  close() {}  // missed
}

export function run(k) {
  new Stream().read(k);
  if (k === 2) return twice(k);  // ran
  else if (k === 9)  // ran
    return "nine";  // missed
  if (k === 1) {
    JSON.parse("one");
    return "after a call that throws";  // missed
  }
}
"""


def test_each_kind_of_line_gets_its_due(builds):
    coverage = check(builds, builds.either(PYTHON, JAVASCRIPT))
    assert {"Stream.read", "Stream.close", "run"} <= set(coverage.functions)


def test_what_an_import_runs_does_not_count(builds):
    python = {
        "toy/__init__.py": """\
            from toy import shared
            shared.early(), shared.both()
            def run(k):
                shared.both()
                if k == 2:
                    from toy import lazy
                    lazy.used()
            """,
        "toy/shared.py": """\
            def early():
                return 1  # import
            def late():
                return 2  # import
            def both():
                return 3  # ran
            """,
        "toy/lazy.py": """\
            from toy import shared
            shared.late()  # import
            def used():
                return 4  # ran
            """,
    }
    javascript = {
        "index.js": """\
            import shared from "./shared.cjs";
            shared.early(), shared.both();
            export async function run(k) {
              shared.both();
              if (k === 2) (await import("./lazy.js")).used();
            }""",
        "shared.cjs": """\
            exports.early = () => {
              return 1;  // import
            };
            exports.late = () => {
              return 2;  // import
            };
            exports.both = () => {
              return 3;  // ran
            };""",
        "lazy.js": """\
            import shared from "./shared.cjs";
            shared.late();  // import
            export function used() {
              return 4;  // ran
            }""",
    }
    check(builds, builds.either(python, javascript))


def test_threads_tasks_and_a_first_call_are_seen(builds):
    python = """\
        import asyncio, functools, threading
        @functools.lru_cache(None)
        def once():
            return 1  # ran
        def in_thread():
            return 2  # ran
        async def in_task():
            await asyncio.sleep(0)
            return 3  # ran
        def run(k):
            thread = threading.Thread(target=in_thread)
            thread.start(), thread.join(), once()
            return asyncio.run(in_task())
        """
    javascript = {
        "index.js": """\
            import { Worker } from "node:worker_threads";
            let thread;
            export async function run(k) {
              await (thread ??= new Promise((done) => {
                const worker = new Worker(new URL("thread.js", import.meta.url));  // ran
                worker.on("exit", done).postMessage(k);
              }));
              return 3;  // ran
            }""",
        "thread.js": """\
            import { parentPort } from "node:worker_threads";
            parentPort.once("message", () => {
              return 2;  // ran
            });""",
    }
    check(builds, builds.either(python, javascript))


def test_lines_before_a_kill_or_a_crash_are_seen(builds):
    python = """\
        import os, signal
        def run(k):
            if k == 1:
                os.kill(os.getpid(), signal.SIGKILL)  # ran
                return "dead"  # missed
            while k == 2:
                k += 0  # ran
        """
    javascript = """\
        export function run(k) {
          if (k === 1) {
            process.kill(process.pid, "SIGKILL");  // ran
            return "dead";  // missed
          }
          while (k === 2)
            k += 0;  // ran
        }"""
    check(builds, builds.either(python, javascript))


@only("pypi")
@pytest.mark.parametrize("top", ["", "import threading; threading.Timer(99, int).start()"])
def test_neither_a_full_stack_nor_another_tracer_hides_a_line(builds, top):
    """With a thread, the worker cannot fork, and is traced from its start."""
    python = """\
        import sys
        def run(k):
            sys.settrace(None)
            try:
                (again := lambda: again())()
            except RecursionError:
                return 1  # ran
            return 2  # missed
        """
    check(builds, python, top=top)


@only("pypi")
def test_a_worker_that_has_measured_traces_the_cuts_that_wait(builds):
    """The first call is costly, so that workers are kept."""
    python = """\
        import functools, time
        @functools.lru_cache(None)
        def set_up():
            while time.process_time() < 0.1:
                pass
            def call(k):
                if k == 1:
                    time.sleep(0.1)  # ran
                if k == 2:
                    time.sleep(0.1)  # ran
            return call
        run = lambda k: set_up()(k)
        """
    check(builds, python, hung=(1, 2))


@only("pypi")
def test_a_generator_that_an_import_started_is_not_taken_for_missed(builds):
    text = (
        "def count():\n while True:\n  yield {}\nnumbers = count()\nrun = lambda k: next(numbers)"
    )
    coverage = coverage_of([builds.reach(text.format(1), text.format(2))])
    assert (coverage.missed, [each.path for each in coverage.untold]) == ((), [builds.main])


def test_an_sdk_that_fails_under_tracing_is_not_taken_for_missed(builds):
    text = builds.either(
        "import builtins\ndef run(k):\n assert not hasattr(builtins, '__diffcut_passed__')\n"
        " return {}",
        "export function run(k) {{\nif (globalThis.__diffcutPassed) throw Error();\nreturn {};\n}}",
    )
    coverage = coverage_of([builds.reach(text.format(1), text.format(2))])
    assert (coverage.changed, coverage.missed) == (0, ())
    assert [each.reason for each in coverage.untold] == ["the runs that trace it failed"]


@only("npm")
def test_of_twin_builds_the_loaded_one_counts(builds):
    def files(number):
        body = f"(k) => {{\nif (k > 9)\nreturn {number};\n}}"
        return {
            "index.js": f"export const run = {body}",
            "cjs/index.cjs": f"exports.run = {body}",
            "index.umd.min.js": f"function f(k){{{'k++;' * 20}return {number}}}",
        }

    coverage = coverage_of([builds.reach(files(1), files(2))])
    assert coverage.missed == (
        Missed("index.js", (3,), texts=("return 2;",)),
        Missed("index.js", (3,), removed=True, texts=("return 1;",)),
    )
    assert (coverage.untold, coverage.other_files) == ((), ("cjs/index.cjs", "index.umd.min.js"))


def test_a_comparison_says_which_lines_of_a_patch_ran(kit):
    [(path, old)] = kit.files("2.0.0").items()
    new = old.replace("cut_short(url, timeout, on_cut or", "cut_short(url, timeout, (on_cut) or")
    new = new.replace("onCut ?? fault", "(onCut) ?? fault").replace("no free", "no spare")
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), path, path)
    (patch := kit.folder / "change.patch").write_text("".join(lines), encoding="utf-8")
    coverage = kit.compare(baseline="latest", patch=patch).coverage
    number = old[: old.index("no free")].count("\n") + 1
    assert (coverage.changed, coverage.ran, coverage.functions) == (4, 2, ("stream",))
    assert [(it.path, it.lines, it.removed, "spare" in it.texts[0]) for it in coverage.missed] == [
        (path, (number,), False, True),
        (path, (number,), True, False),
    ]


def row(k, outcome, ending="clean"):
    return Row("s", "as-recorded", "events", ending, k, 999, candidate=outcome, change="unchanged")


def test_a_large_plan_is_traced_at_the_edges_of_each_kind():
    rows = [row(k, Outcome("silent" if k == 500 else "reported")) for k in range(999)]
    rows += [row(k, Outcome("reported", elapsed_ms=1000), "stall") for k in range(9)]
    working, waiting = in_order(rows, "candidate", timeout=1)
    assert sorted(cut.k for cut in working) == [0, 500, 998]
    assert [cut.id for cut in waiting] == [f"s/as-recorded/events/stall/{k}" for k in (8, 0)]
    assert len(in_order(rows[:100], "candidate", timeout=1)[0]) == 100
