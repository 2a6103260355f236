"""Runs a change's own tests with pytest or unittest, each within a limit of time.

The tests run in a child, which is replaced when one of them hangs or ends it. README.md describes
the job. This file runs on whichever Python the measured package needs, from 3.8 on.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # This folder must not shadow anything that the tests import.

import builtins
import importlib
import importlib.util
import json
import math
import multiprocessing
import os
import signal
import time
import traceback
import types
import unittest
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

SECONDS_TO_REPORT = 3
LONGEST_TEXT = 20_000
LISTED = "listed"
T = TypeVar("T")


def is_old(job: dict[str, Any], name: str) -> bool:
    return not job["only"] and name.partition("[")[0].rpartition("::")[2] not in job["new"]


class Reporter:
    """The child's end. A test is a file and a name, and a file's own failure has no name."""

    def __init__(
        self, job: dict[str, Any], done: Collection[Any], send: Callable[..., None]
    ) -> None:
        self.job, self.done, self.send = job, done, send
        self.paths = [Path(job["top"], file) for file in job["files"]]
        self.lacking: dict[str, set[str]] = {file: set() for file in job["files"]}

    def file_of(self, path: object) -> str:
        return os.path.relpath(str(path), self.job["top"])

    def wants(self, file: str, name: str) -> bool:
        is_chosen = not self.job["only"] or f"{file}::{name}" in self.job["only"]
        return is_chosen and (file, name) not in self.done

    def plan(self, tests: Iterable[T], test_of: Callable[[T], tuple[str, str]]) -> list[T]:
        """Those to run, the new ones first. Each counts as skipped until it has run."""
        wanted = [each for each in tests if self.wants(*test_of(each))]
        for each in wanted:
            self.send((*test_of(each), LISTED, []))
        return sorted(wanted, key=lambda each: is_old(self.job, test_of(each)[1]))

    def start(self, file: str, name: str) -> None:
        self.send((file, name, None, []))

    def end(self, file: str, name: str, status: str, message: str = "", details: str = "") -> None:
        lacking = (f"cannot import name '{each}'" for each in self.lacking.get(file, ()))
        ends = details[:LONGEST_TEXT], details[LONGEST_TEXT:][-LONGEST_TEXT:]
        self.send((file, name, status, [message[:LONGEST_TEXT], *ends, *lacking]))

    def pass_over_new_imports(self) -> None:
        """One import of a name that the change adds would hide all the tests in its file."""
        real, may_lack = builtins.__import__, set(self.job["may_lack"])

        def lenient(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            is_top = fromlist and globals is locals and "__file__" in (globals or ())
            lacking = self.lacking.get(self.file_of(globals["__file__"])) if is_top else None
            if lacking is None or "*" in fromlist:
                return real(name, globals, locals, fromlist, level)
            try:
                module: Any = real(name, globals, locals, fromlist, level)
            except ModuleNotFoundError as error:
                if (last := str(error.name).rpartition(".")[2]) not in may_lack or last not in name:
                    raise
                module = None
            missing = {each for each in fromlist if not hasattr(module, each)}
            if not missing or (module and not missing <= may_lack):
                return module
            lacking |= missing
            present = {it: getattr(module, it) for it in fromlist if it not in missing}
            absent = {it: type(f"missing {it}", (), {})() for it in missing}
            return types.SimpleNamespace(**present, **absent)

        builtins.__import__ = lenient if may_lack else real


class Plugin:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.root = Path()
        self.reports: list[Any] = []

    def test_of(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return self.reporter.file_of(self.root / file), name

    def pytest_configure(self, config: Any) -> None:
        self.root = Path(str(config.rootdir))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.end(self.test_of(report.nodeid)[0], "", [report])

    def pytest_collection_finish(self, session: Any) -> None:
        session.items[:] = self.reporter.plan(session.items, lambda it: self.test_of(it.nodeid))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.reports = []
        self.reporter.start(*self.test_of(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.end(*self.test_of(nodeid), self.reports)

    def end(self, file: str, name: str, reports: list[Any]) -> None:
        # A mark that expects a failure must not hide that the change causes it.
        own = [each for each in reports if not each.longreprtext.startswith("[XPASS(strict)]")]
        failures = (it for it in own if it.failed or (it.skipped and hasattr(it, "wasxfail")))
        if failed := next(failures, None):
            text = failed.longreprtext
            marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
            crash = getattr(failed.longrepr, "reprcrash", None)
            message = crash.message if crash else "\n".join(marked) or text
            self.reporter.end(file, name, "failed", message, text)
        else:
            is_skipped = any(each.skipped for each in reports)
            self.reporter.end(file, name, "skipped" if is_skipped else "passed")


def with_pytest(reporter: Reporter) -> None:
    options = ["--continue-on-collection-errors", "--maxfail=0", "--tb=short", "-q", "--color=no"]
    # A repository's settings may ask for these, and none bears on a test's result.
    for plugin, switch in {"xdist": "-n0", "pytest_cov": "--no-cov"}.items():
        options += [switch] if importlib.util.find_spec(plugin) else []
    arguments = [*map(str, reporter.paths), *options, "-p", "no:randomly"]
    importlib.import_module("pytest").main(arguments, [Plugin(reporter)])


class Result(unittest.TestResult):
    def __init__(self, reporter: Reporter, file: str) -> None:
        super().__init__()
        self.reporter, self.file = reporter, file

    def startTest(self, test: unittest.TestCase) -> None:
        self.flush("")  # A class's set-up fails outside any test.
        self.reporter.start(self.file, name_of(test))

    def stopTest(self, test: unittest.TestCase) -> None:
        self.flush(name_of(test))

    def flush(self, name: str) -> None:
        if failures := [text for _, text in (*self.errors, *self.failures, *self.expectedFailures)]:
            self.reporter.end(self.file, name, "failed", message_in(failures[0]), failures[0])
        elif name:
            self.reporter.end(self.file, name, "skipped" if self.skipped else "passed")
        for each in (self.errors, self.failures, self.skipped, self.expectedFailures):
            each.clear()


def with_unittest(reporter: Reporter) -> None:
    tests = []
    for path in reporter.paths:
        file = reporter.file_of(path)
        sys.path.append(str(path.parent))
        top = next(each for each in path.parents if not (each / "__init__.py").exists())
        sys.path.insert(0, str(top))
        try:
            module = importlib.import_module(".".join(path.relative_to(top).with_suffix("").parts))
        except Exception:
            text = traceback.format_exc()
            reporter.end(file, "", "failed", message_in(text), text)
            continue
        tests += [(file, it) for it in flat(unittest.defaultTestLoader.loadTestsFromModule(module))]
    planned = reporter.plan(tests, lambda each: (each[0], name_of(each[1])))
    for file, group in groupby(planned, lambda each: each[0]):
        unittest.TestSuite(test for _, test in group).run(result := Result(reporter, file))
        result.flush("")


def flat(tests: Any) -> Iterator[unittest.TestCase]:
    for each in tests:
        yield from flat(each) if isinstance(each, unittest.TestSuite) else [each]


def name_of(test: unittest.TestCase) -> str:
    return "::".join(test.id().split(".")[-2:])


def message_in(trace: str) -> str:
    """What follows the last frame."""
    lines = trace.rpartition('\n  File "')[2].splitlines()[1:]
    return "\n".join(line for line in lines if not line.startswith("    ")) or trace


class Watch:
    """The parent's end."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.results: dict[tuple[str, str], tuple[str, list[str], float]] = {}
        self.deadline = time.monotonic() + job["seconds"] - SECONDS_TO_REPORT

    def run_child(self) -> bool:
        """Returns whether a test ended the child or had to be ended, so that others may be left."""
        ours, theirs = multiprocessing.Pipe(duplex=False)
        if (child := os.fork()) == 0:
            self.be_child(theirs.send)
        theirs.close()
        running, began, each = None, time.monotonic(), self.job["seconds_each"]
        why = f"It did not end within {each:g} s."
        try:
            while ours.poll(
                min(self.deadline, began + each if running else math.inf) - time.monotonic()
            ):
                if (line := ours.recv()) is None:
                    raise EOFError
                file, name, status, texts = line
                now = time.monotonic()
                if status:
                    self.results[file, name] = status, texts, now - began
                elif is_old(self.job, name):
                    self.deadline = min(self.deadline, now + self.job["seconds_for_old"])
                running, began = None if status else (file, name), now
        except EOFError:
            why = "It ended its process."
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        if running and time.monotonic() < self.deadline:
            self.results[running] = "failed", [why], time.monotonic() - began
            return True
        return False

    def be_child(self, send: Callable[..., None]) -> None:
        try:
            sys.path.append(str(Path.cwd()))
            done = {test for test, (status, *_) in self.results.items() if status != LISTED}
            reporter = Reporter(self.job, done, send)
            reporter.pass_over_new_imports()
            (with_pytest if self.job["runner"] == "pytest" else with_unittest)(reporter)
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            send(None)
            os._exit(0)


def main() -> None:
    watch = Watch(json.loads(Path(sys.argv.pop()).read_bytes()))
    while watch.run_child():
        pass
    files: dict[str, list[object]] = {}
    for (file, name), (status, texts, seconds) in watch.results.items():
        test = {
            "title": name,
            "status": status,
            "failureMessages": texts,
            "duration": seconds * 1e3,
        }
        files.setdefault(file, []).append(test)
    report = [{"name": file, "assertionResults": tests} for file, tests in files.items()]
    Path(watch.job["report"]).write_text(json.dumps({"testResults": report}), encoding="utf-8")


if __name__ == "__main__":
    main()
