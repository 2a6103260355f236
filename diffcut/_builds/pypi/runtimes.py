"""Finding a Python on this machine, and what it can install. None is ever downloaded."""

import functools
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.versions import accepts, parse_range
from diffcut._common.errors import MeasureError, UsageError
from diffcut._probe.bounds import Bounds
from diffcut._system import process
from diffcut._system.files import expanded, home

if TYPE_CHECKING:
    from python_discovery import PythonInfo

_WORKER_NEEDS = {"diffcut": ">=3.8"}
_ASK_ABI = "import sysconfig; print(sysconfig.get_config_var('SOABI'))"
_ASK_INSTALLED = """
import sys
sys.path[:] = filter(None, sys.path)
from importlib import metadata
try:
    print("\\n=" + metadata.version(sys.argv[1]))
except metadata.PackageNotFoundError:
    print("\\n=")
"""


def choose_interpreter(needs: Mapping[str, str], wanted: str | None) -> Interpreter:
    candidates = _named(wanted) if wanted else _on_this_machine()
    seen: dict[str, None] = {}
    for python in candidates:
        if all(accepts(it, python.version) for it in (*needs.values(), *_WORKER_NEEDS.values())):
            return python
        seen[python.version] = None
    ranges = {who: needed for who, needed in needs.items() if parse_range(needed)}
    if not any(accepts(_WORKER_NEEDS["diffcut"], version) for version in seen):
        ranges |= _WORKER_NEEDS
    needed = " and ".join(f"{who} needs Python {it}" for who, it in ranges.items())
    if wanted and seen:
        raise UsageError(
            f"--python {wanted} is Python {', '.join(seen)}, but {needed}.",
            "Give a Python that fits, or leave --python out and diffcut looks for one.",
        )
    if wanted:
        raise _no_such_python(wanted)
    raise MeasureError(
        f"No Python on this machine fits: {needed}. It has {', '.join(sorted(seen, key=Version))}.",
        "Install one that fits, as with `uv python install`, or give its path with --python.",
    )


def installed_version(name: str, wanted: str | None) -> str | None:
    """A package's version in the environment that the user means, which is rarely diffcut's."""
    python = _users_python(wanted)
    answer = _ask(python, "-c", _ASK_INSTALLED, name)
    if not answer:
        raise UsageError(
            f"Cannot ask {python} what is installed.",
            "Mend that environment, name another with --python, or give the version yourself.",
        )
    return answer[-1].removeprefix("=") or None


def wheel_rank(filename: str, python: Interpreter) -> int | None:
    """Lower is better, and None is a file that this Python cannot install as a wheel."""
    try:
        offered = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    ranks = _tag_ranks(python)
    return min((ranks[tag] for tag in offered if tag in ranks), default=None)


def marker_values(python: Interpreter) -> dict[str, str]:
    """The markers in which this Python differs from the running one."""
    major, minor = Version(python.version).release[:2]
    return {"python_version": f"{major}.{minor}", "python_full_version": python.version}


@functools.cache
def _tag_ranks(python: Interpreter) -> dict[tags.Tag, int]:
    supported = list(tags.sys_tags() if python == running_python() else _tags_of(python))
    return {tag: rank for rank, tag in reversed(list(enumerate(supported)))}


def _tags_of(python: Interpreter) -> Iterator[tags.Tag]:
    version = Version(python.version).release[:2]
    abi = "".join(_ask(python.executable, "-IS", "-c", _ASK_ABI)).split("-")
    is_cpython = abi[0] == "cpython"
    interpreter = f"{'cp' if is_cpython else 'pp'}{version[0]}{version[1]}"
    if is_cpython:
        yield from tags.cpython_tags(version, [f"cp{abi[1]}"])
    else:
        yield from tags.generic_tags(interpreter, ["_".join(abi[:2])])
    yield from tags.compatible_tags(version, interpreter)


def _users_python(wanted: str | None) -> Path:
    if wanted:
        return _as_path(wanted) or choose_interpreter({}, wanted).executable
    conda = os.environ.get("CONDA_PREFIX")
    # conda's base environment is active in every shell, so a project's own outranks it.
    chosen_conda = conda if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    # One that came with a commit may be a stranger's program.
    is_own = Path(".venv").is_dir() and not Bounds.of(Path(".venv/bin/python")).is_tracked
    project = Path(".venv").absolute() if is_own else None
    prefix = os.environ.get("VIRTUAL_ENV") or chosen_conda or project or conda
    return Path(prefix, "bin/python") if prefix else Path(sys.executable)


def _named(wanted: str) -> Iterator[Interpreter]:
    if path := _as_path(wanted):
        from python_discovery import PythonInfo

        info = PythonInfo.from_exe(str(path), raise_on_error=False, resolve_to_host=False)
        yield from map(_described, filter(None, [info]))
    else:
        prefix = f"=={wanted.removeprefix('python')}.*"
        yield from (python for python in _on_this_machine() if accepts(prefix, python.version))


def _as_path(wanted: str) -> Path | None:
    """None for a version, such as 3.12 or python3.12."""
    if re.fullmatch(r"\d+(\.\d+){0,2}|python\d\.\d+", wanted):
        return None
    path = expanded(shutil.which(wanted) or wanted).absolute()
    if not path.exists():
        raise _no_such_python(wanted)
    return path / "bin/python" if path.is_dir() else path


def _on_this_machine() -> Iterator[Interpreter]:
    """The running Python, then those on PATH, pyenv's and uv's."""
    yield running_python()
    from python_discovery import iter_interpreters

    # pyenv's shims are slow, and most of them fail, so its Pythons are named directly.
    pyenv = Path(os.environ.get("PYENV_ROOT") or home() / ".pyenv")
    folders = [it for it in os.get_exec_path() if Path(it) != pyenv / "shims"]
    folders += sorted(map(str, pyenv.glob("versions/*/bin")), key=_numbers_in, reverse=True)
    found = iter_interpreters(env={**os.environ, "PATH": os.pathsep.join(folders)})
    yield from (_described(info) for info in found if info.version_info.major == 3)


def _numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def running_python() -> Interpreter:
    version = platform.python_version().rstrip("+")
    return Interpreter("Python", version, Path(sys.executable).resolve())


def _described(info: "PythonInfo") -> Interpreter:
    version = info.marker_environment["python_full_version"].rstrip("+")
    return Interpreter("Python", version, Path(str(info.executable)).resolve())


def _ask(python: Path, *arguments: str) -> list[str]:
    """The lines that it prints, or none if it fails. Version managers' shims need all variables."""
    try:
        finished = process.run(
            [python, *arguments], cwd=Path(), variables=os.environ, verbatim=True
        )
    except MeasureError:
        return []
    return finished.stdout.splitlines() if finished.status == 0 else []


def _no_such_python(wanted: str) -> UsageError:
    return UsageError(
        f"--python {wanted} names no Python that runs on this machine.",
        "Give a version such as 3.12 that is installed, or an interpreter's path.",
    )
