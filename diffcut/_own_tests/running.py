"""Running a suite on both sides, and repeating each test until its result can be believed."""

import math
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from diffcut._builds.suites import PAIR, Batch, Order, Suite
from diffcut._common import limits
from diffcut._common.errors import LimitError, MeasureError
from diffcut._common.words import clip, some
from diffcut._judge.new_names import Sources
from diffcut._judge.own_tests import Pair, Ran, Report, is_denied, judged, paired
from diffcut._model.own_tests import OwnTest, OwnTests, TestChange
from diffcut._model.verdicts import Side
from diffcut._own_tests.reports import CANCELLED, read_report
from diffcut._system import process

_REPEATS: dict[TestChange, int] = {"now-passes": 2, "now-fails": 4}
_MOST_ALONE = 12
_LEAST_SECONDS = 5
_SLOWER = 5
"""A test has hung only if it takes this many times as long as on the other side."""
_FAILURE_LENGTH, _REASON = 600, 200
_NO_NEWS = re.compile(r"(?m)^(?:\s+at|\s*[✔▶]) .*$|\x1b\[[\d;]*m")
"""Frames of a stack, tests that passed, and colours."""
_SCRATCH = re.compile(r"/[^\s\"'(]*/diffcut-\w{8}\b")
_COMMAND = "--test-command"
_Batches = Mapping[Side, Batch]
_Only = Mapping[str, Sequence[str]]


class _Run(NamedTuple):
    report: Report
    seconds: float
    stop: str
    """Why it was cut short, if it was."""
    failure: str = ""
    """How it failed although none of its tests did, as with an error that nothing handles."""


class _Compared(NamedTuple):
    cases: list[OwnTest]
    unstarted: list[OwnTest]
    """The files in which no test started on either side. That is no result, and no failure."""
    skipped: int
    problem: str


@dataclass(frozen=True)
class SuiteRunner:
    suite: Suite
    tops: Mapping[Side, Path]
    sources: Sources
    command: str | None
    """The user's, in place of the runner."""

    def run(self) -> OwnTests:
        found, unstarted = self._run()
        failing = [it for it in found.that("always-fails") if it.is_new] + unstarted
        try:
            is_suspect = failing or found.that("now-fails") or found.loads_change is False
            return self._run()[0] if is_suspect and self.suite.build() else found
        except MeasureError:
            if found.that("now-fails") or all(it in failing for it in found.cases):
                raise
            return found

    def _batches(self) -> Sequence[_Batches]:
        if not self.command:
            return self.suite.batches
        files = [file for each in self.suite.batches for file in each["candidate"].files]
        text = self.command.replace("{files}", shlex.join(files))

        def argv(order: Order) -> list[str]:
            return ["/bin/sh", "-c", text.replace("{report}", shlex.quote(str(order.report)))]

        first = self.suite.batches[0]
        return [{it: Batch(_COMMAND, files, first[it].steps, self.tops[it], argv) for it in PAIR}]

    def _run(self) -> tuple[OwnTests, list[OwnTest]]:
        """With the files in which no test started."""
        batches = [each for each in self._batches() if all(it.argv for it in each.values())]
        compared = [*map(self._compare, batches)]
        problems = [each.problem for each in compared if each.problem][:1]
        others = (each["candidate"] for each in self.suite.batches if each not in batches)
        if not self.command and (unknown := [file for each in others for file in each.files]):
            problems.append(f"diffcut cannot tell what runs {some(unknown, 2)}. Give {_COMMAND}.")
        if unstarted := [file for each in compared for file in each.unstarted]:
            files, why = some([it.id for it in unstarted], 2), unstarted[0].failure
            problems.append(f"No test started in {files}: {clip(' '.join(why.split()), _REASON)}")
        cases = [each.cases for each in compared]
        found = tuple(case for each in cases for case in each)
        # The sides are kept apart, and differ only in the change. So a difference proves this.
        differs = any(it.change in (*_REPEATS, "needs-new-code") for it in found)
        tests = OwnTests(
            runner=", ".join(dict.fromkeys(each["candidate"].runner for each in batches)),
            cases=found,
            skipped=sum(each.skipped for each in compared),
            loads_change=differs or any_known(map(self._loads_change, batches, cases)),
            problem=" ".join(problems),
        )
        return tests, unstarted

    def _loads_change(self, batches: _Batches, cases: Sequence[OwnTest]) -> bool | None:
        """Tests that pass although the changed code cannot be loaded use another copy, or none."""
        if not (passing := [each.id for each in cases if each.change == "always-passes"]):
            return None
        with self.suite.unloadable(batches["candidate"]) as batch:
            if batch is None:
                return None
            report = self._run_one("candidate", batch, {}, limits.TEST_SECONDS).report
        return not all(name in report and report[name].status == "passed" for name in passing)

    def _compare(self, batches: _Batches) -> _Compared:
        old, new = self._run_both(batches, {}, limits.TEST_SECONDS)
        pairs, skipped = paired(old.report, new.report, self.sources)
        usual, listed = min(old.seconds, new.seconds), {**old.report, **new.report}
        is_new = {name: self.sources.is_new(it.file, it.name) for name, it in listed.items()}
        files = [it for it, pair in pairs.items() if not pair[1].names]
        unstarted = [judged(name, [pairs.pop(name)], self.sources) for name in files]
        parts = [pairs]
        if stop := old.stop or new.stop:
            # One test has kept others from running. Each new one gets a run of its own.
            parts = [{name: it for name, it in pairs.items() if it[0].status == it[1].status}]
            left = [it for it in listed if it not in parts[0] and listed[it].status != "skipped"]
            groups = [[name] for name in left if is_new[name]][:_MOST_ALONE]
            groups.append([name for name in left if not is_new[name]])
            for group in () if self.command else filter(None, groups):
                only = {name: listed[name].names for name in group}
                again = self._again(batches, only, limits.TEST_SECONDS / len(only), usual)
                parts.append({name: again[name] for name in group if name in again})
            skipped = len(left) - sum(map(len, parts[1:]))
        cases: list[OwnTest] = []
        # Apart, since a new test that fails may leave something behind that fails the old ones.
        for part, kind in product(parts, (True, False)):
            chosen = {name: pair for name, pair in part.items() if is_new[name] == kind}
            cases += self._repeated(batches, chosen, usual)
        problem = stop * bool(skipped or not listed)
        if problem and not (old.stop and new.stop):
            problem = f"{'With' if new.stop else 'Without'} the change: {problem}"
        if new.failure and not any(it.change == "now-fails" for it in cases):
            if self._fails_only_with_the_change(batches, old):
                name = f"{some(batches['candidate'].files, 2)} as a whole"
                cases.append(OwnTest(name, "now-fails", failure=new.failure))
            elif not (problem or old.failure):
                why = clip(" ".join(new.failure.split()), _REASON)
                problem = f"With the change, the run fails although no test does: {why}"
        return _Compared(cases, unstarted, skipped, problem)

    def _fails_only_with_the_change(self, batches: _Batches, old: _Run) -> bool:
        """Of a run as a whole. A user's command may fail over other things, such as coverage."""
        passing = {name: it.names for name, it in old.report.items() if it.status == "passed"}
        if self.command or old.failure or not passing:
            return False
        only = passing if any(it.status == "failed" for it in old.report.values()) else {}
        each = max(_SLOWER * old.seconds, _LEAST_SECONDS) / (len(only) or 1)
        runs = (
            self._run_both(batches, only, each, old.seconds) for _ in range(_REPEATS["now-fails"])
        )
        return all(after.failure and not before.failure for before, after in runs)

    def _repeated(
        self, batches: _Batches, pairs: Mapping[str, Pair], usual: float
    ) -> list[OwnTest]:
        runs: dict[str, list[Pair | None]] = {name: [pair] for name, pair in pairs.items()}
        cases, pending = dict[str, OwnTest](), [*pairs]
        while True:
            cases |= {name: judged(name, runs[name], self.sources) for name in pending}
            pending = [it for it in pending if len(runs[it]) <= _REPEATS.get(cases[it].change, 0)]
            if not pending:
                return [*cases.values()]
            first = [it for name in pending for it in pairs[name]]
            passed = (_SLOWER * it.seconds for it in first if it.status == "passed")
            # Any other runner ends a test by a limit of its own, which has to fit.
            failed = (it.seconds * 1.5 for it in first if not batches["candidate"].ends_hung_tests)
            each = max(min(_LEAST_SECONDS, limits.TEST_SECONDS), *passed, *failed)
            only = {name: pairs[name][1].names for name in pending}
            again = self._again(batches, only, each, usual)
            for name in pending:
                runs[name].append(again.get(name))

    def _again(
        self, batches: _Batches, only: _Only, each: float, usual: float
    ) -> Mapping[str, Pair]:
        old, new = self._run_both(batches, only, each, usual)
        return paired(old.report, new.report, self.sources)[0]

    def _run_both(
        self, batches: _Batches, only: _Only, each: float, usual: float = 0
    ) -> list[_Run]:
        """`each` is one test's time. `usual` is the batch's without a hang, if that is known."""

        def run(side: Side) -> _Run:
            return self._run_one(side, batches[side], only, each, usual)

        if usual or batches["candidate"].ends_hung_tests:
            return process.side_by_side(run, PAIR)
        usual = (new := run("candidate")).seconds
        return [run("baseline"), new]

    def _run_one(
        self, side: Side, batch: Batch, only: _Only, each: float, usual: float = 0
    ) -> _Run:
        assert batch.argv
        seconds = 2 * usual + (len(only) or 1) * each + _LEAST_SECONDS if usual else math.inf
        seconds = min(seconds, limits.TEST_RUN_SECONDS)
        steps, began = replace(batch.steps, who="A run of them").within(seconds), time.monotonic()
        (path := steps.results / "report").unlink(missing_ok=True)
        try:
            finished = steps.run(
                batch.argv(Order(path, seconds, each, only, self.sources.new_functions)), batch.cwd
            )
        except LimitError as error:
            stop = error.message.partition("\n")[0]
            file = "" if self.command else batch.files[0]
            report = {it: Ran(file, (*only[it],), "failed", stop) for it in only if len(only) == 1}
            return _Run(report, seconds, stop, stop)
        log = process.excerpt(finished.stdout, finished.stderr) or "It wrote no report."
        nothing = [Ran(file, (), "failed") for file in ([""] if self.command else batch.files)]
        found = [self._tidied(each, side, batch, log) for each in _read(path) or nothing]
        stop = "One of them kept others from running." * any(
            CANCELLED in it.details for it in found
        )
        failed = [it for it in found if it.status == "failed"]
        is_unexplained = any(it.names for it in found) and not any(it.names for it in failed)
        if finished.status and not failed:
            failed = [self._tidied(nothing[0], side, batch, log)]
        failure = failed[0].message if failed and is_unexplained and not is_denied(log) else ""
        return _Run(_by_id(found), time.monotonic() - began, stop, failure)

    def _tidied(self, ran: Ran, side: Side, batch: Batch, log: str) -> Ran:
        """With the same words on both sides, and no path of this machine."""

        def plain(text: str) -> str:
            text = text.replace(f"file://{self.tops[side]}/", "").replace(f"{self.tops[side]}/", "")
            text = re.sub(r"/[^\s\"'(]*/site-packages/", "", text)
            return _SCRATCH.sub("<scratch>", text)

        file, names = plain(ran.file), tuple(map(plain, ran.names))
        if not (file or self.command):
            file = batch.files[0]
        if names and file and file.endswith(names[-1]):  # Node names a file that fails as a test.
            names, ran = (), ran._replace(message="")
        message, details = ran.message, ran.details
        if not names:
            message, details = message or log, f"{details}\n{log}"
        lines = filter(None, map(str.strip, _NO_NEWS.sub("", plain(message)).splitlines()))
        message = clip("\n".join(lines), _FAILURE_LENGTH)
        return ran._replace(file=file, names=names, message=message, details=plain(details))


def any_known(answers: Iterable[bool | None]) -> bool | None:
    """Like `any`, but None if there is no answer at all."""
    found = None
    for each in answers:
        if each:
            return True
        found = found if each is None else False
    return found


def _read(path: Path) -> list[Ran]:
    is_usable = path.is_file() and path.stat().st_size <= limits.TEST_REPORT_BYTES
    return read_report(path.read_bytes()) if is_usable else []


def _by_id(runs: Sequence[Ran]) -> Report:
    found, seen = {}, Counter[str]()
    for ran in runs:
        name = "::".join(filter(None, (ran.file, " > ".join(ran.names)))) or "the tests"
        seen[name] += 1
        found[name + f" ({seen[name]})" * (seen[name] > 1)] = ran
    return found
