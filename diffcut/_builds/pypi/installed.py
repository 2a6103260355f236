"""What an environment holds, read from disk, and how a worker starts in it."""

import csv
import os
from itertools import takewhile
from pathlib import Path

from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Installed, Launch
from diffcut._system.resources import ENVS


def python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def read_back(folder: Path) -> list[Installed]:
    found = map(_read, sorted(folder.glob("lib/*/site-packages/*.dist-info")))
    return [installed for installed in found if installed]


def launch(folder: Path, probe: Path, text: str, scratch: Path) -> Launch:
    # No import statement can name a file with a hyphen, so it shadows nothing.
    copy = scratch / "diffcut-probe.py"
    copy.write_text(text, encoding="utf-8")
    argv = (python_in(folder), "-s", ENVS / "python_worker.py", copy, probe.resolve())
    return Launch(tuple(map(str, argv)), {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"})


def _read(info: Path) -> Installed | None:
    """None for what is left of a broken installation."""
    try:
        with (info / "METADATA").open(encoding="utf-8", errors="replace") as file:
            lines = [line.partition(":") for line in takewhile(lambda it: it != "\n", file)]
        headers = {key.lower(): value.strip() for key, _, value in reversed(lines)}
        name, version = headers["name"], headers["version"]
        with (info / "RECORD").open(encoding="utf-8", newline="") as file:
            listed = {row[0] for row in csv.reader(file) if row}
    except (OSError, KeyError):
        return None
    root = info.parent
    elsewhere = ("../", "/", f"{info.name}/")
    files = [
        path
        for path in sorted(listed)
        if not path.startswith(elsewhere)
        and "__pycache__/" not in path
        and os.access(f"{root}/{path}", os.F_OK)
    ]
    return Installed(canonicalize_name(name), version, root, tuple(files))
