"""What a repository's own files may name.

A project file or a committed probe may be a stranger's. diffcut reads what it names with all of the
user's rights, hands that to the measured code, and quotes it in reports.
"""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._system import git

CODE = re.compile(r"\.(py|[cm]?[jt]s)")
_ADDRESS = re.compile(r"@\s*([\w+]+:/\S*)")
_REMOTE = re.compile(r"(?i)(\w+\+)?(https?|ssh|git)://")
# An installer would expand a variable, and take a second line for a further requirement.
_NOT_LITERAL = re.compile(r"[$\\\n\r]")


def checkout_of(path: Path) -> Path | None:
    """The top of the git checkout in which a path lies, as it is written."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (links stay as typed)
    return next((it for it in (whole, *whole.parents) if os.path.lexists(it / ".git")), None)


def is_code(file: Path) -> bool:
    return bool(CODE.fullmatch(file.suffix)) or file.name == "package.json"


def check_link(path: Path) -> None:
    """The user may name any file, but a commit may have put a link in its place."""
    if _real(path) == path.absolute() or not (bounds := Bounds.of(path)).is_tracked:
        return
    if not bounds.contains(path) or bounds.is_private(path):
        raise UsageError(
            f"{path} is a committed link to a file that is not the repository's.",
            "If you mean that file, name it by its own path.",
        )


@dataclass(frozen=True)
class Bounds:
    root: Path
    """The checkout that has the file which does the naming. Outside git, that file's folder."""
    holder: Path
    """That file, from the root."""

    @classmethod
    def of(cls, file: Path) -> "Bounds":
        whole = Path(os.path.abspath(file))  # noqa: PTH100
        root = checkout_of(whole.parent) or whole.parent
        return cls(root.resolve(), whole.relative_to(root))

    @property
    def is_tracked(self) -> bool:
        """Whether the file may have come with a commit. It may if git cannot tell."""
        if not os.path.lexists(self.root / ".git"):
            return False
        return self._tracked is None or _is_among(self.holder, self._tracked)

    def tracks(self, file: Path) -> bool:
        return _real(file).relative_to(self.root) in (self._tracked or ())

    def contains(self, path: Path) -> bool:
        return "\0" not in str(path) and _real(path).is_relative_to(self.root)

    def is_private(self, file: Path) -> bool:
        """Whether a file inside is the user's alone, like `.env`. Code may be a compiler's work."""
        name = _real(file).relative_to(self.root)
        if self.tracks(file):
            return False
        if name.name.startswith(".") or ".git" in name.parts:
            return True
        return not is_code(name) and _is_among(name, self._ignored)

    def check(self, path: Path, named: str) -> None:
        if not self.contains(path):
            raise _refusal(named, "leads out of the repository")
        if os.path.isfile(path) and self.is_private(path):  # noqa: PTH113 (it may be too long)
            raise _refusal(named, "names a file that is hidden or that git ignores")

    def check_patterns(self, patterns: Iterable[str], folder: Path) -> None:
        for pattern in patterns:
            self.check(folder / pattern, pattern)
            for name in glob.iglob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207
                self.check(folder / name, pattern)

    def check_requirements(self, requirements: Iterable[str]) -> None:
        for requirement in requirements:
            if _NOT_LITERAL.search(requirement):
                raise _refusal(requirement, "holds a variable, a backslash or a line break")
            for address in _ADDRESS.findall(requirement):
                self.check_address(address)

    def check_address(self, address: str) -> None:
        """A server's passes. An installer may read all that lies below a local one."""
        if _REMOTE.match(address):
            return
        path = Path(unquote(re.sub(r"\Afile:(//(?=/))?", "", address))).absolute()
        # Installers read these in different ways, and from another folder.
        is_plain = not re.search(r"[:#?~]|\.\.", str(path).removeprefix(str(self.root)))
        if not (is_plain and path.is_relative_to(self.root) and self.contains(path)):
            raise _refusal(address, "leads out of the repository")
        inner = _real(path).relative_to(self.root)
        if self.is_private(path) or any(it.is_relative_to(inner) for it in self._ignored):
            raise _refusal(address, "holds files that are hidden or that git ignores")

    def before_the_branch(self, pattern: str) -> dict[str, str] | None:
        """The files that match, as they were where HEAD left the default branch, if it has."""
        if not os.path.lexists(self.root / ".git"):
            return None
        trunks = (self._git("merge-base", "HEAD", each) for each in git.TRUNKS)
        start = next(filter(None, trunks), "").strip()
        if not start or self._git("rev-parse", "HEAD") == f"{start}\n":
            return None
        names = (self._git("ls-tree", "-rz", "--name-only", start) or "").split("\0")
        matching = (name for name in names if re.fullmatch(pattern, name))
        return {name: self._git("show", f"{start}:{name}") or "" for name in matching}

    @cached_property
    def _tracked(self) -> frozenset[Path] | None:
        return self._list("--cached")

    @cached_property
    def _ignored(self) -> frozenset[Path]:
        """A file that git ignores is the user's own, and so may name others like it."""
        names = self._list("--others", "--ignored", "--exclude-standard", "--directory")
        if names is None or _is_among(self.holder, names):
            return frozenset()
        return names | {Path(".git")}

    def _list(self, *options: str) -> frozenset[Path] | None:
        names = self._git("ls-files", "-z", *options)
        return None if names is None else frozenset(map(Path, names.split("\0")[:-1]))

    def _git(self, *arguments: str) -> str | None:
        place = {"GIT_DIR": str(self.root / ".git"), "GIT_WORK_TREE": str(self.root)}
        with suppress(MeasureError):  # A release can be measured without git.
            done = git.run(self.root, *arguments, as_user=True, extra=place | git.READ_ONLY)
            return None if done.status else done.stdout
        return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # pathlib raises for a loop of links.


def _is_among(name: Path, names: frozenset[Path]) -> bool:
    return not names.isdisjoint((name, *name.parents))


def _refusal(named: str, fault: str) -> UsageError:
    return UsageError(
        f"{redact(named)!r} {fault}.",
        "A project file or a repository's probe may name only that repository's files. Commit "
        "the file there, or name it on the command line, as with --probe, --stream or --with.",
    )
