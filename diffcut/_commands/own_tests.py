"""The part of `verify` that runs the change's own tests. No failure of it costs the replays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from traceback import format_exc

from diffcut._builds.ecosystem import Ecosystem, Project
from diffcut._builds.suites import PAIR, SuiteJob
from diffcut._builds.trees import completed
from diffcut._commands.subject import Subject
from diffcut._commands.targets import ecosystem_for
from diffcut._common.errors import DiffcutError, MeasureError
from diffcut._common.words import clip, count, some
from diffcut._model.own_tests import OwnTests
from diffcut._own_tests.changed_files import ChangedFiles, has_tests_and_code
from diffcut._own_tests.running import SuiteRunner, any_known
from diffcut._probe.header import SUFFIXES
from diffcut._sandbox.sandbox import scratch_folder

_PROBLEM_LENGTH = 300


def own_tests(change: Subject) -> OwnTests | None:
    """None unless the change edits both tests and code."""
    start, options, context = change.start, change.options, change.context
    if not (options.tests and start and has_tests_and_code(change.files or ())):
        return None
    ecosystems = [ecosystem_for(name, options, context.cache) for name in SUFFIXES.values()]
    try:
        tree = change.tree
        assert tree
        before = tree.at(start.commit, f"the merge base with {start.trunk}", context)
        files = ChangedFiles(
            change.files or (),
            {"baseline": completed(before, context), "candidate": tree},
            lambda path: any(each.is_code(path) for each in ecosystems),
        )
    except DiffcutError as error:
        return _failed(error, change)
    parts: list[OwnTests] = []
    for ecosystem in ecosystems:
        try:
            parts += _run(change, files, ecosystem)
        except Exception as error:
            parts.append(_failed(error, change))
    if not parts:
        return None
    return OwnTests(
        runner=", ".join(each.runner for each in parts if each.runner),
        cases=tuple(case for each in parts for case in each.cases),
        skipped=sum(each.skipped for each in parts),
        loads_change=any_known(each.loads_change for each in parts),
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
    ecosystem.sandbox.require(tree.label)
    with ExitStack() as stack:
        copies = {side: files.copy(side, stack.enter_context(scratch_folder())) for side in PAIR}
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
            yield SuiteRunner(suite, copies, files.sources(), options.test_command).run()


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


def _failed(error: Exception, change: Subject) -> OwnTests:
    is_explained = isinstance(error, DiffcutError | OSError)
    details = str(error) if is_explained else f"This is a bug in diffcut.\n{format_exc()}"
    change.context.say(f"The change's own tests cannot be run. {details}")
    text = f"{error.strerror}." if isinstance(error, OSError) else details.partition("\n")[0]
    return OwnTests(problem=clip(text, _PROBLEM_LENGTH))
