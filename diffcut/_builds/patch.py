"""`--patch`: a change laid over the installed files of a release. Git reads and applies it."""

import os
import re
import shutil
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

_MOST_STRIPPED = 8
_GIT_HEADER = re.compile(r"^diff --git(?=.*\n(?:(?!diff ).*\n){0,4}--- )", re.MULTILINE)
_SUMMARY = re.compile(r"^ (create|delete) (?:mode \d+ )?(.*)", re.MULTILINE)
NEVER_SHIPPED = re.compile(
    r"(^|/)(tests?|__tests__|testing|docs?|examples?|benchmarks?)/"
    r"|(^|/)(\.changeset|\.github|changelog\.d|news)/"
    r"|(^|/)(test_[^/]*|[^/]*_test\.py|conftest\.py|[^/]*\.(test|spec)\.\w+|LICENSE|CHANGE\w+)$"
    r"|\.(md|mdx|rst)$"
)
_AS_SOURCE = "Give the change as a folder or a branch, which diffcut builds."


@dataclass(frozen=True)
class Section:
    """The part of a patch that concerns one file."""

    listed: str
    """Its path as git lists it, which may end in spaces that an editor left, or not be UTF-8."""
    creates: bool

    @property
    def path(self) -> str:
        return os.fsencode(self.listed).decode(errors="replace").rstrip()


@dataclass(frozen=True)
class Fitted:
    sections: dict[str, Section]
    """By the path of the installed file."""
    left_out: tuple[str, ...]
    """Tests and docs, which no package ships."""


@dataclass(frozen=True)
class Patch:
    name: str
    text: str
    strip: int
    """How many leading parts git takes off each path, as with `git apply -pN`."""
    sections: tuple[Section, ...]

    @classmethod
    def read(cls, path: Path) -> "Patch":
        with about(path):
            data = as_utf8(read_bytes(path, limits.RECORDING_BYTES)).removeprefix(BOM_UTF8)
        # A header that ends in CRLF means that the whole patch was converted, not its target.
        if re.search(rb"(?m)^\+\+\+ .*\r$", data):
            data = data.replace(b"\r\n", b"\n")
        # An editor may have dropped the last line end, or a blank last line.
        text, name = os.fsdecode(data + b"\n"), path.name
        # Git would pass over the line in which `diff -r` tells of a binary file.
        if re.search("(?m)^(rename from |copy from |GIT binary patch|Binary files )", text):
            raise UsageError(f"{name} renames a file or changes a binary one.", _AS_SOURCE)
        # As a plain diff, a file's part counts by its `---` and `+++` lines, and sets no mode.
        text = _GIT_HEADER.sub("diff", text)
        # Strip only `a/` and `b/`, and what would lead git out of its folder.
        for strip in range(_MOST_STRIPPED):
            sections = _sections(text, strip)
            paths = [section.path.split("/") for section in sections]
            has_sides = not strip and all(parts[0] in ("a", "b") for parts in paths)
            if paths and not has_sides and all({"", ".", ".."}.isdisjoint(it) for it in paths):
                return cls(name, text, strip, sections)
        cause = process.tail(_git_apply(text, "--numstat").stderr)
        raise UsageError(
            f"{name} is not a patch of a folder's files, or it is damaged.\n{cause}".rstrip(),
            "Make one with git diff --no-color.",
        )

    def apply(self, package: Installed, scratch: Path) -> Fitted:
        """Git works on copies in `scratch`, which lie where the patch expects its files."""
        fitted = fit(self.sections, frozenset(package.files), self.name)
        copies = {package.root / path: scratch / it.listed for path, it in fitted.sections.items()}
        for file, copy in copies.items():
            _copy(file, copy)
        wanted = (re.sub(r"[*?[\\]", r"\\\g<0>", it.listed) for it in fitted.sections.values())
        options = (f"-p{self.strip}", *(f"--include={pattern}" for pattern in wanted))
        if (finished := _git_apply(self.text, *options, folder=scratch)).status:
            raise MeasureError(
                f"{self.name} does not apply to {package.name} {package.version}:\n"
                f"{process.tail(finished.stderr)}",
                "The release may have the change already. If not, make the patch against it.",
            )
        if all(_contents(file) == _contents(copy) for file, copy in copies.items()):
            raise MeasureError(
                f"{self.name} changes nothing in {package.name} {package.version}.",
                "Check that it is the right patch.",
            )
        for file, copy in copies.items():
            _copy(copy, file)
            remove(file.parent / "__pycache__")  # Bytecode is checked by size and second alone.
        return fitted


def fit(sections: Sequence[Section], files: Collection[str], name: str) -> Fitted:
    """Find the one prefix, such as `src/`, below which the repository matches the package."""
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
        if section.path.startswith(prefix) and (path in files or is_new):
            fitted[path] = section
        elif NEVER_SHIPPED.search(section.path):
            left_out.append(section.path)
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


def _sections(text: str, strip: int) -> tuple[Section, ...]:
    """There are none if git cannot read the patch so."""
    *rows, summary = _git_apply(text, f"-p{strip}", "--numstat", "--summary", "-z").stdout.split(
        "\0"
    )
    actions = {path: action for action, path in _SUMMARY.findall(summary)}
    return tuple(
        Section(path, creates=actions.get(path) == "create")
        for added, removed, path in (row.split("\t", 2) for row in rows)
        if (added, removed) != ("0", "0") or path in actions  # Otherwise only its mode changes.
    )


def _git_apply(text: str, *options: str, folder: Path = Path("/")) -> process.Finished:
    # A link in a patch becomes a plain file, so that it leads nowhere.
    command = ("-c", "core.symlinks=false", "apply", "--whitespace=nowarn", *options)
    # Inside someone's repository, git would skip these paths and report success.
    return git.run(folder, *command, extra=git.NO_REPOSITORY, stdin=text)


def _contents(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _copy(source: Path, target: Path) -> None:
    """Where there is no source, there will be no target. Nothing is written through a link."""
    try:
        target.unlink(missing_ok=True)
        if source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    except OSError as error:
        raise MeasureError(
            f"The patch cannot write {target.name}: {error.strerror}.", _AS_SOURCE
        ) from None
