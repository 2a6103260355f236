"""`--patch`: a change laid over the installed files of a release."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.ecosystem import Installed
from diffcut._common import limits
from diffcut._common.errors import MeasureError, UsageError
from diffcut._system import git, process
from diffcut._system.cache import remove
from diffcut._system.text_files import about, as_utf8, read_bytes

_HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
NEVER_SHIPPED = re.compile(
    r"(^|/)(tests?|__tests__|testing|docs?|examples?|\.changeset|\.github|changelog\.d|news)/"
    r"|(^|/)(test_[^/]*|[^/]*_test\.py|conftest\.py|[^/]*\.(test|spec)\.\w+|LICENSE|CHANGE\w+)$"
    r"|\.(md|mdx|rst)$"
)
_AS_SOURCE = "Give the change as a folder or a branch, which diffcut builds."


@dataclass(frozen=True)
class Section:
    """The part of a patch that concerns one file."""

    path: str
    hunks: bytes
    creates: bool = False
    deletes: bool = False

    def at(self, path: str) -> bytes:
        """As a patch of its own for `path`."""
        old = "/dev/null" if self.creates else f"a/{path}"
        new = "/dev/null" if self.deletes else f"b/{path}"
        return f"--- {old}\t\n+++ {new}\t\n".encode() + self.hunks


@dataclass(frozen=True)
class Fitted:
    sections: dict[str, Section]
    """By the path of the installed file."""
    left_out: tuple[str, ...]
    """Tests and docs, which no package ships."""


def parse(data: bytes, name: str) -> list[Section]:
    lines = data.split(b"\n")
    sections, at = [], 0
    while at < len(lines):
        line, following = lines[at], b"".join(lines[at + 1 : at + 2])
        if line.startswith((b"rename from ", b"copy from ", b"GIT binary patch", b"Binary files ")):
            raise UsageError(f"{name} renames a file or changes a binary one.", _AS_SOURCE)
        if line.startswith(b"new file mode") and following.startswith(b"index 0000000"):
            sections += _empty_file(lines[at - 1], following)
        if line.startswith(b"--- ") and following.startswith(b"+++ "):
            old, new = _path(line), _path(following)
            end = _end_of_hunks(lines, at + 2, name)
            hunks = b"".join(text + b"\n" for text in lines[at + 2 : end])
            sections.append(Section(new or old or "", hunks, old is None, new is None))
            at = end - 1
        at += 1
    if not sections:
        raise UsageError(
            f"{name} is not a patch: it has no change in it.", "Make one with git diff --no-color."
        )
    return sections


def fit(sections: Sequence[Section], files: Collection[str], name: str) -> Fitted:
    """Find the one prefix, such as `b/src/`, below which the repository matches the package."""
    prefixes = Counter(
        prefix for section in sections if (prefix := _prefix(section.path, files)) is not None
    )
    if not prefixes:
        listed = ", ".join(section.path for section in sections[:3])
        raise MeasureError(
            f"{name} touches no file that the package ships ({listed}).",
            f"Make the patch against the installed files. Or: {_AS_SOURCE.lower()}",
        )
    prefix = prefixes.most_common(1)[0][0]
    folders = {file.partition("/")[0] for file in files if "/" in file}
    fitted: dict[str, Section] = {}
    left_out = []
    for section in sections:
        path = section.path.removeprefix(prefix)
        is_new = section.creates and (
            path.partition("/")[0] in folders or not NEVER_SHIPPED.search(path)
        )
        if path in fitted:
            raise UsageError(f"{name} changes {path} twice.", "Give one diff, not a series.")
        if (
            section.path.startswith(prefix)
            and (path in files or is_new)
            and ".." not in path.split("/")
        ):
            fitted[path] = section
        elif NEVER_SHIPPED.search(section.path):
            left_out.append(re.sub("^[ab]/", "", section.path))
        else:
            raise MeasureError(
                f"{name} changes {section.path}, which is not among the package's code, "
                "so only a part of it would apply.",
                _AS_SOURCE,
            )
    return Fitted(fitted, tuple(left_out))


def _prefix(path: str, files: Collection[str]) -> str | None:
    starts = [0, *(at + 1 for at, letter in enumerate(path) if letter == "/")]
    return next((path[:start] for start in starts if path[start:] in files), None)


def _path(header: bytes) -> str | None:
    text = header[4:].split(b"\t")[0].rstrip()
    if text.startswith(b'"'):
        text = (
            text.strip(b'"').decode("unicode_escape", errors="replace").encode("latin-1", "replace")
        )
    return None if text == b"/dev/null" else text.decode(errors="replace")


def _empty_file(diff_line: bytes, index_line: bytes) -> list[Section]:
    """Git writes no hunk for a new, empty file, such as an `__init__.py`."""
    if b"..e69de29" not in index_line:
        return []
    return [Section(diff_line.split()[-1].decode(errors="replace"), b"", creates=True)]


def _end_of_hunks(lines: Sequence[bytes], at: int, name: str) -> int:
    """Hunks are measured by their counts, as a removed line can look like a header."""
    while at < len(lines) and (hunk := _HUNK.match(lines[at])):
        old, new = (int(count or 1) for count in hunk.groups())
        at += 1
        while old > 0 or new > 0:
            mark = lines[at].rstrip(b"\r")[:1] if at < len(lines) else b"?"
            if mark not in (b" ", b"", b"-", b"+", b"\\"):
                raise UsageError(
                    f"{name} is cut short or damaged at line {at + 1}.",
                    "Make it anew with git diff.",
                )
            old -= mark in (b" ", b"", b"-")
            new -= mark in (b" ", b"", b"+")
            at += 1
        at += at < len(lines) and lines[at].startswith(b"\\")
    return at


@dataclass(frozen=True)
class Patch:
    name: str
    sections: tuple[Section, ...]

    @classmethod
    def read(cls, path: Path) -> "Patch":
        with about(path):
            data = as_utf8(read_bytes(path, limits.RECORDING_BYTES)).removeprefix(BOM_UTF8)
        # A header that ends in CRLF means that the whole patch was converted, not its target.
        if any(line[:4] == b"+++ " and line.endswith(b"\r") for line in data.split(b"\n")):
            data = data.replace(b"\r\n", b"\n")
        return cls(path.name, tuple(parse(data, path.name)))

    def apply(self, package: Installed, scratch: Path) -> Fitted:
        fitted = fit(self.sections, frozenset(package.files), self.name)
        files = [package.root / path for path in fitted.sections]
        before = [_contents(file) for file in files]
        for file, (path, section) in zip(files, fitted.sections.items(), strict=True):
            if section.creates and not section.hunks:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
            else:
                self._apply_one(section.at(path), package, scratch / "section.patch")
            remove(file.parent / "__pycache__")  # Bytecode is checked by size and second alone.
        if before == [_contents(file) for file in files]:
            raise MeasureError(
                f"{self.name} changes nothing in {package.name} {package.version}.",
                "Check that it is the right patch.",
            )
        return fitted

    def _apply_one(self, text: bytes, package: Installed, file: Path) -> None:
        file.write_bytes(text)
        # Inside someone's repository, git would skip these paths and report success.
        outside = {"GIT_CEILING_DIRECTORIES": str(package.root.parent)}
        finished = git.run(package.root, "apply", "--whitespace=nowarn", str(file), extra=outside)
        if finished.status:
            raise MeasureError(
                f"{self.name} does not apply to {package.name} {package.version}:\n"
                f"{process.tail(finished.stderr)}",
                "The release may have the change already. If not, make the patch against it.",
            )


def _contents(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None
