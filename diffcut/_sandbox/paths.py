"""The places that programs need to read, and the links that they may not leave behind."""

import mimetypes
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from diffcut._system.files import home

# An installation's `etc`, and the files at its top, are where installers keep their logins.
_OF_AN_INSTALLATION = (
    *("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "*-*-gnu", "pyvenv.cfg"),
    *("share/zoneinfo", "ssl/*.cnf", "ssl/cacert.pem", "Frameworks", "Resources", "Python"),
)
_SYSTEM_INSTALLATIONS = (
    *("/", "/usr", "/usr/local"),
    *("/opt/homebrew", "/opt/local", "/home/linuxbrew/.linuxbrew"),
)
_OF_THE_SYSTEM = (
    *("nix/store", "gnu/store", "sys/devices/system", "sys/fs/cgroup", "sys/kernel/mm"),
    *("System/Library", "System/Cryptexes", "System/Volumes/Preboot/Cryptexes", "Library/Apple"),
    *("Library/Developer", "Applications/Xcode*.app", "private/var/select"),
    *("private/var/db/dyld", "private/var/db/timezone"),
)
_IN_ETC = (
    *("ld.so.*", "ld-musl-*", "passwd", "group", "nsswitch.conf", "host*", "resolv.conf"),
    *("gai.conf", "services", "protocols", "localtime", "timezone", "locale*", "*-release"),
    *("debian_version", "python3*", "java*", "perl", "fonts", "crypto-policies", "gnutls"),
    *("ssl/certs", "ssl/*.cnf", "ssl/cert.pem", "pki/ca-trust", "pki/tls/certs", "pki/tls/*.cnf"),
)


@cache
def system() -> tuple[str, ...]:
    parts = (*_OF_AN_INSTALLATION, "share", "Cellar")
    found = [
        *(path for prefix in _SYSTEM_INSTALLATIONS for path in _matching(Path(prefix), parts)),
        *_matching(Path("/"), _OF_THE_SYSTEM),
        *_matching(Path("/etc"), _IN_ETC),
        *filter(os.path.exists, mimetypes.knownfiles),
    ]
    return tuple(dict.fromkeys(map(os.path.realpath, found)))


def runtime(program: Path) -> list[str]:
    """A program with the installation that it belongs to."""
    real = program.resolve()
    libraries = (os.environ.get(f"{it}_LIBRARY_PATH", "") for it in ("LD", "DYLD"))
    folders = os.pathsep.join(libraries).split(os.pathsep)
    return _narrow([real, *_installation(real.parent), *folders])


def toolchains(variables: dict[str, str]) -> list[str]:
    """What is on PATH, and what the compilers' own variables name."""
    on_path = variables.get("PATH", "").split(os.pathsep)
    named = ("RUSTUP_HOME", "PYENV_ROOT", "SDKROOT", "PKG_CONFIG_PATH", "CC", "CXX")
    return _narrow(
        [
            *on_path,
            *(path for each in _narrow(on_path) for path in _installation(Path(each))),
            *(path for name in named for path in variables.get(name, "").split(os.pathsep)),
        ]
    )


def borrowed_objects(tree: Path) -> list[str]:
    """The folders from which the git repositories in a tree take their history."""
    stores = [path for path in tree.rglob(".git/objects") if not path.is_symlink()]
    for store in stores:
        with suppress(OSError):
            lines = os.fsdecode((store / "info/alternates").read_bytes()).splitlines()
            stores += {(store / line).resolve() for line in lines} - {*stores}
    return [*map(str, stores)]


def remove_ways_out(root: Path, program: Path | None = None) -> None:
    """Remove what would lead diffcut, which is not confined, to open another file than it means to.

    That is a link that leaves the folder, unless to `program`, and a pipe or the like.
    """
    top, kept = os.path.realpath(root), program and os.path.realpath(program)
    folders, doomed = [top], []
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_symlink():
                    target = os.path.realpath(entry)
                    if target != kept and not Path(target).is_relative_to(top):
                        doomed.append(entry.path)
                elif entry.is_dir():
                    folders.append(entry.path)
                elif not entry.is_file():
                    doomed.append(entry.path)
    for path in doomed:
        Path(path).unlink()


def _installation(programs: Path) -> Iterator[Path]:
    if programs.name != "bin":
        return
    yield from _matching(programs.parent, _OF_AN_INSTALLATION)
    with suppress(OSError, ValueError):  # A virtual environment needs the Python that it came from.
        for line in (programs.parent / "pyvenv.cfg").read_text(encoding="utf-8").splitlines():
            key, _, value = map(str.strip, line.partition("="))
            if key == "home":
                yield from _matching(Path(value).parent, _OF_AN_INSTALLATION)


def _matching(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    for pattern in patterns:
        with suppress(OSError):
            yield from folder.glob(pattern)


def _narrow(paths: Iterable[str | Path]) -> list[str]:
    """Without those that hold the user's own folders, as `.` or `~` on PATH would."""
    own = [path.resolve() for path in (home(), Path.cwd(), Path(tempfile.gettempdir()))]
    real = dict.fromkeys(os.path.realpath(path) for path in paths if Path(path).is_absolute())
    return [path for path in real if not any(each.is_relative_to(path) for each in own)]
