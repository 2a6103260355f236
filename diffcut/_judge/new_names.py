"""Whether a test can say anything of the code before the change. It is read as text.

The type of a failure does not tell: a new option fails as a plain assertion, and so does a look at
private state after a refactor. In doubt a test needs the new code, which claims the least.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_IN_PYTHON = re.compile(rf'''(?s)""".*?"""|\'\'\'.*?\'\'\'|{_STRING}|(#[^\n]*)''')
_IN_JAVASCRIPT = re.compile(rf"(?s)`(?:\\.|[^`\\])*`|{_STRING}|((?<!\\)//[^\n]*|/\*.*?\*/)")
_WORD = re.compile(r"[^\W\d]\w*")
_MEMBER = re.compile(r"(?<=\.)\w+|(?<=[(,])\s*\w+(?==[^=])|(?<=[{,])\s*\w+(?=\s*[:}])|(?<={)\s*\w+")
_IMPORT = re.compile(r"\bimport\b[^({\n]*(?:[({][^)}]*)?|\{[^{}]*\}(?= = (?:require|await import))")
_DEFINITION = re.compile(
    r"(?m)^ *(?:export )?(?:async )?(?:def|function\*?|class|const|let|var) +(\w+)|^(\w+) *[:=]"
)
_HOOK = re.compile(r"\bbefore(Each|All)?\(|\bdef (async)?[sS]et_?[uU]p")
_TITLE = re.compile(r"""\(\s*(["'`])((?:\\.|(?!\1).)*)\1\s*,""")
_PLACEHOLDER = re.compile(r"%[sdifjoOp#]|\$\{[^}]*\}|\$[\w.]+|[\[?]")
_OPTIONAL_FIELD = re.compile(r"(\w+)\?:")
_PRIVATE_STATE = re.compile(r"""(?:\._[^\W_]\w*+|\[["']_\w+["']\])(?![(/]|\.py)""")
_PRIVATE_FUNCTION = re.compile(r"\b(?:def|function\*?) +(_[^\W_]\w*)")
# These are the runtimes' and the compiler's own messages.
_MISSING = re.compile(
    r"""(?x)(?: cannot\ import\ name | No\ module\ named | keyword\ argument | no\ field | fixture
      | (?<!'NoneType'\ object\ )has\ no\ attribute | have\ the\ attribute | export\ named
      | exported\ member(?:\ named)? | find\ module | load\ url | resolve\ import | Property
    )\ ["'`]?(?:[^\s"'`]*[/.](?![cm]?[jt]sx?\b))?([\w-]+)
    | (\w+)["')]*\ (?:is\ not\ (?:a\ function|a\ constructor|defined)|does\ not\ exist)
    | (\w+)\(\)\ (?:takes|missing)\ """
)


def code_of(path: str, text: str, *, keeps_strings: bool = False) -> str:
    """The text at the same offsets, with spaces for its comments and the insides of its strings."""

    def blank(found: re.Match[str]) -> str:
        if found[1]:
            return " " * len(found[0])
        return found[0] if keeps_strings else f'"{" " * (len(found[0]) - 2)}"'

    return (_IN_PYTHON if path.endswith(".py") else _IN_JAVASCRIPT).sub(blank, text)


def words_in(text: str) -> set[str]:
    return {*_WORD.findall(text)}


@dataclass(frozen=True)
class Edited:
    """A file's text before the change and after it."""

    path: str
    before: str
    after: str

    @cached_property
    def code(self) -> str:
        return code_of(self.path, self.after)

    @cached_property
    def added(self) -> str:
        old = {*map(str.strip, self.before.splitlines())}
        texts = self.after, code_of(self.path, self.after, keeps_strings=True)
        starts = (found.span() for found in re.finditer(".+", self.after))
        return "\n".join(texts[1][a:b] for a, b in starts if texts[0][a:b].strip() not in old)

    @cached_property
    def new_words(self) -> set[str]:
        return words_in(self.added) - words_in(self.before)

    @property
    def new_options(self) -> set[str]:
        """Optional fields of TypeScript's types, whose names may be in use elsewhere."""
        return {*_OPTIONAL_FIELD.findall(self.added)} & self.new_words

    @cached_property
    def definitions(self) -> Mapping[str, list[int]]:
        found: dict[str, list[int]] = {}
        for each in _DEFINITION.finditer(self.code):
            found.setdefault(each[1] or each[2], []).append(each.start())
        return found

    def statement(self, at: int) -> slice:
        """The line at an offset, with the lines that are indented under it."""
        start = self.code.rfind("\n", 0, at) + 1
        indent = len(re.split(r"\S", self.code[start:], maxsplit=1)[0])
        following = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)\]}}]").search(self.code, at)
        return slice(start, following.start() if following else len(self.code))

    def tests_named(self, name: str) -> Iterator[slice]:
        if self.path.endswith(".py"):
            *groups, function = name.partition("[")[0].split("::")
            first = max(self.code.find(f"class {groups[-1]}"), 0) if groups else 0
            if (at := self.code.find(f"def {function}(", first)) >= 0:
                decorated = max(self.code.rfind(it, 0, at) for it in ("\n\n", ":\n"))
                yield slice(decorated + 1, self.statement(at).stop)
            return
        titles = {it.start(): re.sub(r"\\(.)", r"\1", it[2]) for it in _TITLE.finditer(self.after)}
        patterns = {at: _PLACEHOLDER.sub("*", title) for at, title in titles.items()}
        fitting = [at for at, it in patterns.items() if it.strip("* ") and fnmatchcase(name, it)]
        for at in [at for at in fitting if titles[at] == name] or fitting:
            calls = [*re.finditer(r"(?m)^\s*(?:await )?((?:t\.)?(?:it|test))\b", self.code[:at])]
            yield slice(calls[-1].start(1) if calls else at, self.statement(at).stop)


@dataclass(frozen=True)
class Sources:
    files: Sequence[Edited]
    """The changed test files, and their helpers."""
    new_names: Collection[str]
    """Those that the changed code brings into the repository."""
    added_code: str = ""

    @cached_property
    def new_functions(self) -> list[str]:
        tests = ((it.path, name) for it in self.files for name in it.definitions if "test" in name)
        return [name for file, name in tests if self.is_new(file, name)]

    def is_new(self, file: str, name: str) -> bool:
        """Whether the change adds or edits a test, or may have."""
        found = self._find(file, name)
        return not found or any(it.after[at].strip() not in it.before for it, at in found)

    def needs_new_code(self, file: str, name: str, failure: str, *, has_failed: bool) -> bool:
        """`failure` is all that the baseline's run said of the test."""
        own = [each for each in self.files if file in ("", each.path)]
        parts = [*self._with_helpers(found, own)] if (found := self._find(file, name)) else []
        text = "\n".join(it.after[at] for it, at in parts) or "\n".join(it.added for it in own)
        missing = {name for each in _MISSING.findall(failure) for name in each if name}
        if missing & {*re.findall(r"[\w-]+", text), *words_in(text)}:
            return True
        code = "\n".join(it.code[at] for it, at in parts) or text
        imported = words_in(" ".join(it for each in own for it in _IMPORT.findall(each.code)))
        used = {*map(str.strip, _MEMBER.findall(code))} | (imported & words_in(code))
        is_private = any(map(_PRIVATE_STATE.search, _failed_lines(own, failure)))
        is_private |= not words_in(code).isdisjoint(_PRIVATE_FUNCTION.findall(self.added_code))
        is_reworded = any(self._follows_a_rewording(it, at, name) for it, at in found)
        return has_failed and (is_private or is_reworded or not used.isdisjoint(self.new_names))

    def _follows_a_rewording(self, file: Edited, span: slice, name: str) -> bool:
        """Whether an old test only comes to expect a message as the change now words it."""
        texts = (it[1:-1] for it in re.findall(_STRING, file.after[span]))
        new = [text for text in texts if text not in file.before]
        was_there = any(Edited(file.path, "", file.before).tests_named(name))
        return was_there and bool(new) and all(" " in it and it in self.added_code for it in new)

    def _find(self, file: str, name: str) -> list[tuple[Edited, slice]]:
        own = (each for each in self.files if name and file in ("", each.path))
        return [(each, at) for each in own for at in each.tests_named(name)]

    def _with_helpers(
        self, tests: Sequence[tuple[Edited, slice]], own: Sequence[Edited]
    ) -> Iterator[tuple[Edited, slice]]:
        hooks = [(it, it.statement(at.start())) for it in own for at in _HOOK.finditer(it.code)]
        parts, known = [*tests, *hooks], set[str]()
        for file, span in parts:
            yield file, span
            known |= {a or b for a, b in _DEFINITION.findall(file.code[span])}
            for name in words_in(file.code[span]) - known:
                known.add(name)
                # Another test file's names are its own.
                holders = [file] if name in file.definitions else self.files
                parts += [
                    (it, it.statement(at))
                    for it in holders
                    for at in it.definitions.get(name, ())
                    if it is file or it.code[at] != " "
                ]


def _failed_lines(files: Sequence[Edited], failure: str) -> Iterator[str]:
    """The assertions of these files that a stack trace points to."""
    for file in files:
        lines, name = file.after.splitlines(), re.escape(file.path.rpartition("/")[2])
        for number in re.findall(rf'{name}(?::|", line )(\d{{1,6}})', failure):
            yield from (it for it in lines[int(number) - 1 :][:1] if re.search("assert|expect", it))
