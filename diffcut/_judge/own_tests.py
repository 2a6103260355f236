"""From the runs of a change's own tests on both builds to what each test says of the change."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from diffcut._judge.blame import DENIAL
from diffcut._judge.new_names import Sources
from diffcut._model.own_tests import OwnTest, TestChange

_NO_NETWORK = re.compile(r"\bEAI_AGAIN\b|failure in name resolution")
_BY_STATUSES: dict[tuple[str, str], TestChange] = {
    ("passed", "passed"): "always-passes",
    ("failed", "failed"): "always-fails",
    ("failed", "passed"): "now-passes",
    ("passed", "failed"): "now-fails",
}


class Ran(NamedTuple):
    """One run of one test. A file that fails as a whole is a test with no names."""

    file: str
    """Empty where the report does not say."""
    names: tuple[str, ...]
    """Those of its groups, and then its own."""
    status: Literal["passed", "failed", "skipped"]
    message: str = ""
    details: str = ""
    seconds: float = 0
    is_of_its_file: bool = False
    """Whether it never started, and has the failure that kept it from starting."""

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else ""


Report = Mapping[str, Ran]
"""By the ids of the tests."""
Pair = tuple[Ran, Ran]


def paired(before: Report, after: Report, sources: Sources) -> tuple[dict[str, Pair], int]:
    """The tests that both builds have run, and the number of the others."""
    pairs, skipped = {}, 0
    for name, listed in {**before, **after}.items():
        old, new = _run_of(name, before, after), _run_of(name, after, before)
        if not (old and new) or "skipped" in (old.status, new.status):
            skipped += listed.status != "failed"
        elif _says_nothing(old, new, sources):
            skipped += 1
        else:
            pairs[name] = old, new
    return pairs, skipped


def is_denied(failure: str) -> bool:
    return bool(DENIAL.search(failure) or _NO_NETWORK.search(failure))


def _says_nothing(old: Ran, new: Ran, sources: Sources) -> bool:
    """A denial is diffcut's doing, and an old test's file may have failed over a new test."""
    if old.status == "passed" and is_denied(new.details):
        return True
    return old.is_of_its_file and not sources.is_new(new.file, new.name)


def _run_of(name: str, own: Report, other: Report) -> Ran | None:
    """A failure that only one side lists, as of an import, stands for the tests that it lacks."""
    if name in own or not other[name].names:
        return own.get(name)
    listed = other[name]
    alone = (it for key, it in own.items() if it.status == "failed" and key not in other)
    # Where the report names files, any other such failure is of a test with a varying name.
    cause = next(
        (it for it in alone if not it.file or (it.file, it.names) == (listed.file, ())), None
    )
    return cause and cause._replace(file=listed.file, names=listed.names, is_of_its_file=True)


def judged(name: str, runs: Sequence[Pair | None], sources: Sources) -> OwnTest:
    """`runs` has None for a repeat in which the test did not run on both builds."""
    assert runs[0]
    old, new = runs[0]
    change = _BY_STATUSES[old.status, new.status]
    statuses = {each and (each[0].status, each[1].status) for each in runs}
    # A test that never started has shown nothing, whatever kept it from starting.
    if new.status == "passed" and (
        old.is_of_its_file
        or sources.needs_new_code(
            new.file, new.name, old.details, has_failed=old.status == "failed"
        )
    ):
        change = "needs-new-code"
    elif len(statuses) > 1:
        change = "flaky"
    failure = new.message if new.status == "failed" else old.message
    return OwnTest(name, change, sources.is_new(new.file, new.name), failure)
