"""What differs between the installed files of two builds, down to the lines that can run."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem, Installed, Interpreter
from diffcut._builds.environments import Environment, has_unpublished_dependency
from diffcut._builds.patch import NEVER_SHIPPED
from diffcut._coverage.language import TracedLanguage
from diffcut._coverage.languages.python import Python
from diffcut._coverage.package import Copy, PackageChanges, TraceAllowance, compare_copies
from diffcut._edits.diff_words import DiffWords, Line, diff_words
from diffcut._system.files import file_digest

_SCRIPT = re.compile(r"(?<!setup)\.(pyi?|[cm]?[jt]sx?)$")


@dataclass(frozen=True, eq=False)
class Changes:
    package: str
    """The one that is measured."""
    packages: tuple[PackageChanges, ...] = ()
    """Those that differ."""
    tracer_variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """Whether both sides install the same files, version stamps aside."""
        return not self.packages


def changes_between(
    ecosystem: Ecosystem,
    baseline: Environment,
    candidate: Environment,
    edited: Sequence[str] | None = None,
) -> Changes:
    """This may take seconds, so call it outside an event loop.

    Probes that share both environments should share the answer, which also saves them tracing.
    `edited` has the files of the source tree that the change edits, where they are known.
    """
    language, budget = language_of(candidate.recipe.interpreter), TraceAllowance()
    versions = baseline.contents.version, candidate.contents.version
    only_scripts = edited is not None and all(
        _SCRIPT.search(path) or NEVER_SHIPPED.search(path) for path in edited
    )
    found = (
        compare_copies(language, old, new, versions, budget, only_scripts_edited=only_scripts)
        for old, new in _copies(ecosystem, baseline, candidate)
    )
    packages = tuple(each for each in found if each.differs)
    return Changes(candidate.recipe.package.name, packages, language.tracer_variables)


def words_of(changes: Changes, loaded: Collection[str]) -> DiffWords | None:
    """Those of the changed lines in the loaded files. None if no change can bear on those files."""
    files = {
        it for each in changes.packages for path, it in each.locations.items() if path in loaded
    }
    is_all_code = all(each.locations and not each.untold for each in changes.packages)
    if loaded and changes.packages and is_all_code and not files:
        return None
    return diff_words(
        Line(changed.text, line.removed, changed.on_import)
        for package in changes.packages
        for line, changed in package.lines.items()
        if changed.files & files
    )


def language_of(interpreter: Interpreter) -> TracedLanguage:
    # The parser for JavaScript takes a while to import.
    if interpreter.name == "Node":
        from diffcut._coverage.languages.javascript import JavaScript

        return JavaScript()
    return Python()


def _copies(
    ecosystem: Ecosystem, baseline: Environment, candidate: Environment
) -> Iterator[tuple[Copy, Copy]]:
    """The packages that may differ. The measured one is first, and then its siblings."""
    sides = baseline, candidate
    old, new = (_by_name(ecosystem.read_back(side.folder)) for side in sides)
    name = candidate.recipe.package.name
    yield _own(baseline, old[name].pop(0)), _own(candidate, new[name].pop(0))
    built = [{each.name: each.sha256 for each in side.recipe.siblings} for side in sides]
    siblings = built[0].keys() | built[1].keys()
    trusts_versions = not any(has_unpublished_dependency(side.recipe) for side in sides)
    for name in sorted(old.keys() | new.keys(), key=lambda name: (name not in siblings, name)):
        before, after = old.get(name, []), new.get(name, [])
        if trusts_versions and built[0].get(name) == built[1].get(name):
            same = {each.version for each in before} & {each.version for each in after}
            before, after = ([c for c in side if c.version not in same] for side in (before, after))
        for one, other in zip_longest(before, after):
            yield _hashed(name, one), _hashed(name, other)


def _by_name(installed: Sequence[Installed]) -> dict[str, list[Installed]]:
    found: dict[str, list[Installed]] = {}
    for each in installed:
        found.setdefault(each.name, []).append(each)
    return found


def _own(environment: Environment, installed: Installed) -> Copy:
    contents, prefix = environment.contents, f"{installed.root.relative_to(environment.folder)}/"
    digests = {path.removeprefix(prefix): digest for path, digest in contents.own.items()}
    patched = frozenset(path.removeprefix(prefix) for path in contents.patched)
    return Copy(installed.name, installed.version, installed.root, digests, patched)


def _hashed(name: str, installed: Installed | None) -> Copy:
    if installed is None:
        return Copy(name, None, Path(), {})
    root = installed.root
    digests = {
        path: file_digest(root / path) for path in installed.files if (root / path).is_file()
    }
    return Copy(name, installed.version, root, digests)
