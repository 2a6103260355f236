"""From what the tracing saw to the figures of a result."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from diffcut._common.words import clip
from diffcut._coverage.changed_code import Changes
from diffcut._coverage.package import ChangedLine, Occurrences, PackageChanges, PackageFile
from diffcut._model.records import Coverage, Missed, Untold

_TEST = re.compile(
    r"(^|/)(tests?|__tests__)/|(^|/)(test_[^/]*\.py|[^/]*_test\.py|conftest\.py)$|\.(test|spec)\.\w+$"
)
_MOST_TEXTS = 40
_LONGEST_LINE = 160


@dataclass(frozen=True)
class LinesRun:
    """What one probe's replays made of the changed lines."""

    changes: Changes
    ran: frozenset[ChangedLine] = frozenset()
    imported: frozenset[ChangedLine] = frozenset()
    """Lines within functions that ran because of an import."""
    doubted: Mapping[ChangedLine, str] = field(default_factory=dict)
    """Lines that were not seen to run, though they may have, each with the reason."""
    loaded: frozenset[PackageFile] = frozenset()


def coverage_of(traces: Iterable[LinesRun]) -> Coverage:
    """A line counts once, and it ran if any probe ran it."""
    traces = list(traces)
    packages = [package for trace in traces for package in trace.changes.packages]
    measured = {trace.changes.package for trace in traces}
    ran = {line for trace in traces for line in trace.ran}
    imported = {line for trace in traces for line in trace.imported} - ran
    doubted = {line: why for trace in traces for line, why in trace.doubted.items()}
    loaded = {file for trace in traces for file in trace.loaded}
    # Some packages ship their tests.
    files = {it for each in packages for it in (*each.locations.values(), *each.untold)} - loaded
    spare = _formats_not_loaded(packages, loaded) | {it for it in files if _TEST.search(it.path)}

    def shown(package: str, path: str) -> str:
        is_plain = measured == {package} or path.startswith(package.replace("-", "_") + "/")
        return path if is_plain else f"{package}/{path}"

    lines: dict[ChangedLine, Occurrences] = {
        line: changed
        for package in packages
        for line, changed in package.lines.items()
        if not changed.files <= spare
    }
    counted = {line for line in lines if not (lines[line].on_import or line in imported)}
    unknown = (counted - ran) & doubted.keys()
    missed = sorted(counted - ran - unknown)
    untold = {PackageFile(line.package, line.path): doubted[line] for line in sorted(unknown)}
    untold |= {
        f: why for package in packages for f, why in package.untold.items() if f not in spare
    }
    holding = {file for changed in lines.values() for file in changed.files}
    holding |= {PackageFile(line.package, line.path) for line in lines}
    others = spare.union(*(package.other_files for package in packages)) - holding - untold.keys()
    return Coverage(
        changed=len(counted - unknown),
        ran=len(counted & ran),
        missed=tuple(
            _missed(shown(package, path), removed, {it.number: lines[it].text for it in group})
            for (package, path, removed), group in groupby(missed, key=lambda line: line[:3])
        ),
        functions=tuple(dict.fromkeys(filter(None, (lines[line].function for line in missed)))),
        untold=tuple(Untold(shown(*file), untold[file]) for file in sorted(untold)),
        on_import=len(lines) - len(counted),
        other_files=tuple(shown(*file) for file in sorted(others)),
    )


def _missed(path: str, removed: bool, texts: Mapping[int, str]) -> Missed:
    shown = (clip(text.rstrip(), _LONGEST_LINE) for text in [*texts.values()][:_MOST_TEXTS])
    return Missed(path, tuple(texts), removed, tuple(shown))


def _formats_not_loaded(
    packages: Sequence[PackageChanges], loaded: set[PackageFile]
) -> set[PackageFile]:
    """Of the builds of one module, the loaded ones count. If none was, one stands for all."""
    untold = {file for package in packages for file in package.untold}
    spare: set[PackageFile] = set()
    for files in (files for package in packages for files in package.format_groups):
        spare |= files - (files & loaded or {min(files, key=lambda file: (file in untold, file))})
    return spare
