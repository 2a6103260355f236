"""The two kinds of git repository that a clone can borrow from: on this disk, or on a server."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from diffcut._builds import clones
from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._system import git, process
from diffcut._system.cache import Cache
from diffcut._system.files import digest, shown_path

# With these, a CI checkout keeps its login and its rewritten addresses.
_ACCESS = re.compile(r"http\.(.+\.)?extraheader|url\..+\.insteadof")
_MOST_TIPS = 20
_REACH = "Check the address, and that git itself can reach it without a prompt."


@dataclass(frozen=True)
class ObjectStore:
    """The objects that have been fetched from one address, kept in the cache."""

    url: str
    cache: Cache
    settings: Sequence[tuple[str, str]] = ()

    @cached_property
    def folder(self) -> Path:
        # A shallow store would stay shallow after its original was deepened.
        return self.cache.entry(
            "git", self._key, lambda _: None, lambda path: not (path / "shallow").exists()
        )

    @property
    def objects(self) -> Path:
        (self.folder / "objects").mkdir(exist_ok=True)
        return self.folder / "objects"

    def fetch(self, ids: Sequence[str], *, files: bool) -> process.Finished:
        """Commits come without their files, unless the server cannot leave those out."""
        folder = self.folder
        with self.cache.locked("git", self._key):
            for left_by_a_kill in folder.glob("*.lock"):
                left_by_a_kill.unlink()
            git.run(folder, "init", "-q", "--bare", "--template=", *clones.object_format(ids))
            # The store is no partial clone at other times, so that git never fetches unasked.
            settings = [("remote.origin.url", self.url), ("remote.origin.promisor", "true")]
            settings += [("fetch.negotiationAlgorithm", "noop")] * files
            options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin")
            finished = self.run(
                *("fetch", "-q", "--filter=blob:none", "--update-shallow", *options, "origin"),
                stdin=clones.ended_by("\n", ids),
                settings=settings,
            )
            self.cache.grew(folder)
            git.run(folder, "config", "--remove-section", "remote.origin")
            if not (files or finished.status):  # They tell the server what a later fetch has.
                tips = (f"update refs/had/{each} {each}" for each in ids[:_MOST_TIPS])
                git.run(folder, "update-ref", "--stdin", stdin=clones.ended_by("\n", tips))
            return finished

    def run(
        self, *arguments: str, stdin: str = "", settings: Sequence[tuple[str, str]] = ()
    ) -> process.Finished:
        """Settings go in variables, since any user of the machine can read a command's words."""
        pairs, given = [*self.settings, *settings], os.environ.get("GIT_CONFIG_COUNT", "")
        first = int(given) if given.isdecimal() else 0
        extra = {"GIT_DIR": str(self.folder), "GIT_CONFIG_COUNT": str(first + len(pairs))}
        for at, (key, value) in enumerate(pairs, first):
            extra |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        return git.run(self.folder, *arguments, as_user=True, extra=extra, stdin=stdin)

    @property
    def _key(self) -> str:
        return digest("objects", redact(self.url))


@dataclass
class Remote:
    store: ObjectStore
    url: str
    refs: Mapping[str, str] = field(default_factory=dict)
    peeled: Mapping[str, str] = field(default_factory=dict)
    is_local: bool = False

    @classmethod
    def open(cls, store: ObjectStore) -> "Remote":
        finished = store.run("ls-remote", "--", store.url)
        if finished.status:
            raise _unreachable(store.url, finished, _REACH)
        pairs = (line.split("\t") for line in finished.stdout.splitlines())
        listed = {clones.HEAD if name == "HEAD" else name: each for each, name in pairs}
        peeled = {name[:-3]: listed.pop(name) for name in [*listed] if name.endswith("^{}")}
        return cls(store, store.url, listed, peeled)

    @property
    def stores(self) -> Sequence[Path]:
        return [self.store.objects]

    def shallow(self) -> bytes:
        return _read(self.store.folder / "shallow")

    def fetch(self, ids: Sequence[str], *, files: bool) -> MeasureError | None:
        finished = self.store.fetch(ids, files=files)
        return _unreachable(self.url, finished, _REACH) if finished.status else None


@dataclass
class Local:
    """A checkout or a bare repository."""

    folder: Path
    """Its `.git`."""
    top: Path | None
    """The top of its files, if it has any."""
    cache: Cache
    settings: Sequence[tuple[str, str]] = ()
    is_local: bool = True
    peeled: Mapping[str, str] = field(default_factory=dict)
    refs: Mapping[str, str] = field(default_factory=dict)
    url: str = ""

    @classmethod
    def open(cls, folder: Path, top: Path | None, cache: Cache) -> "Local":
        local = cls(folder, top, cache)
        listed = local.git("for-each-ref", "--format=%(objectname) %(refname)")
        refs = {name: each for each, name in (line.split(" ") for line in listed.splitlines())}
        head = local.run("rev-parse", "-q", "--verify", "HEAD").stdout.strip()
        local.refs = refs | ({clones.HEAD: head} if head else {})
        entries = local.run("config", "--local", "--includes", "-z", "--list").stdout.split("\0")
        local.settings = [(key, value) for key, _, value in (it.partition("\n") for it in entries)]
        local.url = local.setting("remote.origin.url") or str(top or folder)
        return local

    def run(self, *arguments: str) -> process.Finished:
        """Named outright, a repository may belong to another user, as in a CI job's container."""
        extra = {"GIT_DIR": str(self.folder), **git.READ_ONLY}
        extra |= {"GIT_WORK_TREE": str(self.top)} if self.top else {}
        return git.run(self.top or self.folder, *arguments, as_user=True, extra=extra)

    def git(self, *arguments: str) -> str:
        if (finished := self.run(*arguments)).status:
            place = shown_path(self.top or self.folder)
            raise UsageError(
                f"Git cannot read the repository in {place}:\n{process.tail(finished.stderr)}",
                f"Mend it until this works: git -C {shlex.quote(place)} status",
            )
        return finished.stdout

    def setting(self, key: str) -> str | None:
        return dict(self.settings).get(key)

    def path(self, name: str) -> Path:
        """One of git's own files, which a linked work tree keeps elsewhere."""
        return (self.top or self.folder) / self.git("rev-parse", "--git-path", name).rstrip("\n")

    @cached_property
    def _own(self) -> tuple[Path, Path]:
        return self.path("objects"), self.path("shallow")

    @property
    def stores(self) -> Sequence[Path]:
        return [self._own[0], *([self._promisor[1].objects] if self._promisor else [])]

    def shallow(self) -> bytes:
        return _read(self._own[1])

    def fetch(self, ids: Sequence[str], *, files: bool) -> MeasureError | None:
        """A partial clone's missing files go to the cache."""
        if self._promisor is None:
            return None
        name, store = self._promisor
        if not (finished := store.fetch(ids, files=files)).status:
            return None
        place = shlex.quote(shown_path(self.top or self.folder))
        return _unreachable(
            f"what the partial clone in {place} lacks from {store.url}",
            finished,
            f"Where git can log in, run: git -C {place} fetch --refetch --no-filter {name}\n"
            "In a workflow, take `filter` and `sparse-checkout` out of the checkout step.",
        )

    @cached_property
    def _promisor(self) -> tuple[str, ObjectStore] | None:
        """The remote from which a partial clone gets the rest."""
        found = (re.fullmatch(r"remote\.(.+)\.promisor", key) for key, _ in self.settings)
        name = next((it[1] for it in found if it), self.setting("extensions.partialclone"))
        if not (name and (url := self.setting(f"remote.{name}.url"))):
            return None
        url = str(beside) if (beside := (self.top or self.folder) / url).is_dir() else url
        return name, ObjectStore(url, self.cache, self.access)

    @property
    def access(self) -> list[tuple[str, str]]:
        return [(key, value) for key, value in self.settings if _ACCESS.fullmatch(key)]


def open_url(url: str, cache: Cache, settings: Sequence[tuple[str, str]] = ()) -> Local | Remote:
    """A repository on this disk is read in place, also where `insteadOf` leads to it."""
    store = ObjectStore(url, cache, settings)
    real = store.run("ls-remote", "--get-url", "--", url).stdout.rstrip("\n")
    path = unquote(urlsplit(real).path) if real.startswith("file://") else real
    for end in ("/.git", "", ".git/.git", ".git") if path.startswith("/") else ():  # As git does.
        folder = Path(path.rstrip("/") + end)
        # A linked work tree has a file in place of its `.git` folder.
        if os.path.isfile(folder / "HEAD") or (end.endswith("/.git") and os.path.isfile(folder)):  # noqa: PTH113
            local = Local.open(folder, folder.parent if folder.name == ".git" else None, cache)
            local.url = url
            return local
    return Remote.open(store)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _unreachable(what: str, finished: process.Finished, hint: str) -> MeasureError:
    return MeasureError(f"Cannot fetch {redact(what)}:\n{process.tail(finished.stderr)}", hint)
