"""Which of a change's files are tests, and the two trees in which those run."""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from diffcut._builds.trees import Tree
from diffcut._common import limits
from diffcut._judge.new_names import Edited, Sources, words_in
from diffcut._model.verdicts import Side
from diffcut._sandbox.paths import remove_ways_out
from diffcut._system import git
from diffcut._system.cache import remove

_NAMED_AS_A_TEST = r"(^|/)(test_[^/]*\.py|[^/]*_test\.py|tests\.py|[^/]*[.-](test|spec)\.\w+)$"
_OF_THE_TESTS = re.compile(
    rf"{_NAMED_AS_A_TEST}|(^|/)_*(\w+[-_])?(tests?|specs?|fixtures|snapshots|mocks|cassettes)_*/"
    r"|(^|/)(test-?data/|conftest\.py$|pytest\.ini$|\.mocharc[^/]*$|(vitest|jest)\.[^/]*$)"
)
_DEFINES_TESTS = re.compile(
    r"""(?m)^\s*((async )?def test|(await )?(describe|it|test)[\w.]*\(\s*["'`])"""
)
_DOCUMENT = re.compile(r"\.(md|mdx|rst)$|(^|/)(\.github|\.changeset|changelog\.d|news)/")


def has_tests_and_code(paths: Sequence[str]) -> bool:
    return any(map(_OF_THE_TESTS.search, paths)) and any(map(_is_measured, paths))


def _is_measured(path: str) -> bool:
    return not (_OF_THE_TESTS.search(path) or _DOCUMENT.search(path))


@dataclass(frozen=True)
class ChangedFiles:
    paths: Sequence[str]
    trees: Mapping[Side, Tree]
    is_code: Callable[[str], bool]
    """Whether a file is in a language whose tests diffcut can run."""

    @cached_property
    def of_the_tests(self) -> list[str]:
        """Both sides get these as the change has them."""
        return [path for path in self.paths if _OF_THE_TESTS.search(path)]

    @cached_property
    def code(self) -> list[str]:
        return [*filter(_is_measured, self.paths)]

    @cached_property
    def tests(self) -> list[str]:
        return [
            each.path
            for each in self._edited_tests
            if (re.search(_NAMED_AS_A_TEST, each.path) and each.after)
            or _DEFINES_TESTS.search(each.after)
        ]

    @cached_property
    def added_words(self) -> set[str]:
        edited = self._edited_code
        new_files = (PurePosixPath(each.path).with_suffix("") for each in edited if not each.before)
        return words_in(" ".join([*(each.added for each in edited), *map(str, new_files)]))

    def sources(self) -> Sources:
        code, tests = self._edited_code, self._edited_tests
        words = {word for each in code for word in each.new_words}
        search = ("grep", "-ohwFI", "-f", "-", "--", ":!*.md", ":!*.mdx", ":!*.rst")
        asked = "".join(f"{word}\n" for word in words)
        old = git.run(self.trees["baseline"].folder, *search, stdin=asked).stdout if words else ""
        options = {name for each in code for name in each.new_options}
        in_old_tests = words_in(" ".join(each.before for each in tests))
        new_names = (words - {*old.split()}) | (options - in_old_tests)
        return Sources(tests, new_names, "\n".join(each.added for each in code))

    def copy(self, side: Side, folder: Path) -> Path:
        """diffcut reads it unconfined, so it has no link that leads out of it."""
        top = Path(shutil.copytree(self.trees[side].folder, folder / "tree", symlinks=True))
        remove_ways_out(top)
        for path in self.of_the_tests if side == "baseline" else ():
            remove(top / path)
            if (file := self._file("candidate", path)) and (top / path).resolve().is_relative_to(
                top
            ):
                (top / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, top / path)
        return top

    @cached_property
    def _edited_code(self) -> list[Edited]:
        return self._edited(self.code)

    @cached_property
    def _edited_tests(self) -> list[Edited]:
        return self._edited(self.of_the_tests)

    def _edited(self, paths: Sequence[str]) -> list[Edited]:
        own = filter(self.is_code, paths)
        return [Edited(it, self._text("baseline", it), self._text("candidate", it)) for it in own]

    def _file(self, side: Side, path: str) -> Path | None:
        top = self.trees[side].folder.resolve()
        return (
            file
            if (file := (top / path).resolve()).is_relative_to(top) and file.is_file()
            else None
        )

    def _text(self, side: Side, path: str) -> str:
        file = self._file(side, path)
        is_readable = file and file.stat().st_size <= limits.PROBE_BYTES * 4
        return file.read_text("utf-8-sig", "replace") if file and is_readable else ""
