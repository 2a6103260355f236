"""The part of `verify` that runs the change's own tests. No failure of it costs the replays."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem, Project
from diffcut._builds.suites import PAIR, SuiteJob
from diffcut._builds.trees import completed
from diffcut._commands.subject import Subject
from diffcut._commands.targets import ecosystem_for
from diffcut._common.errors import DiffcutError, MeasureError
from diffcut._common.words import clip, count, some
from diffcut._model.own_tests import OwnTests
from diffcut._model.verdicts import Side
from diffcut._own_tests.changed_files import ChangedFiles, has_tests_and_code
from diffcut._own_tests.running import SuiteRunner
from diffcut._probe.header import SUFFIXES
from diffcut._sandbox.sandbox import scratch_folder

_PROBLEM_LENGTH = 300


def own_tests(change: Subject) -> OwnTests | None:
    """None unless the change edits both tests and code."""
    tree, start, options, context = change.tree, change.start, change.options, change.context
    if not (options.tests and tree and start and has_tests_and_code(change.files or ())):
        return None
    ecosystems = [ecosystem_for(name, options, context.cache) for name in SUFFIXES.values()]
    parts: list[OwnTests] = []
    try:
        before = tree.at(start.commit, f"the merge base with {start.trunk}", context)
        trees = dict(zip(PAIR, (completed(it, context) for it in (before, tree)), strict=True))
        files = ChangedFiles(
            change.files or (), trees, lambda path: any(it.is_code(path) for it in ecosystems)
        )
        if not files.tests:
            return None
        for ecosystem in ecosystems:
            parts += _run(change, files, ecosystem)
    except (DiffcutError, OSError) as error:
        parts.append(_failed(error, change))
    answers = {each.loads_change for each in parts}
    return OwnTests(
        runner=", ".join(each.runner for each in parts if each.runner),
        cases=tuple(case for each in parts for case in each.cases),
        skipped=sum(each.skipped for each in parts),
        loads_change=next((it for it in (True, False) if it in answers), None),
        problem=" ".join(each.problem for each in parts if each.problem),
        source=tree.label,
        commit=str(tree.commit),
        dirty=tree.edited is not None,
        start=start.commit,
    )


def _run(change: Subject, files: ChangedFiles, ecosystem: Ecosystem) -> Iterator[OwnTests]:
    options, context, tree = change.options, change.context, files.trees["candidate"]
    if not (tests := [*filter(ecosystem.is_code, files.tests)]):
        return
    try:
        ecosystem.sandbox.require(tree.label)
        with ExitStack() as stack:
            copies: Mapping[Side, Path] = {
                side: files.copy(side, stack.enter_context(scratch_folder())) for side in PAIR
            }
            job = SuiteJob(
                _by_package(tests, files.code, [*ecosystem.all_projects(copies["candidate"])]),
                files.code,
                files.added_words,
                files.trees,
                copies,
                context,
                options.test_command is not None,
                options.build_command,
                options.with_,
                options.frozen_at,
            )
            suite = ecosystem.set_up_tests(job, stack)
            with context.step(f"Running {count(len(tests), 'test file')} on both builds"):
                found = SuiteRunner(suite, copies, files.sources(), options.test_command).run()
    except DiffcutError as error:
        found = _failed(error, change)
    yield found


def _by_package(
    tests: Sequence[str], code: Sequence[str], projects: Sequence[Project]
) -> dict[Project, list[str]]:
    """A test outside every package is for the one that the change edits."""

    def around(path: str) -> list[Project]:
        found = (it for it in projects if (it.root / path).is_relative_to(it.folder))
        return sorted(found, key=lambda each: -len(each.folder.parts))

    owners = defaultdict(list)
    for test in tests:
        if not (found := [it for path in (test, *code) for it in around(path)]):
            raise MeasureError(f"No package holds {some(tests, 2)}.")
        owners[found[0]].append(test)
    return owners


def _failed(error: DiffcutError | OSError, change: Subject) -> OwnTests:
    change.context.say(f"The change's own tests cannot be run. {error}")
    text = error.message if isinstance(error, DiffcutError) else f"{error.strerror}."
    return OwnTests(problem=clip(text.partition("\n")[0], _PROBLEM_LENGTH))
