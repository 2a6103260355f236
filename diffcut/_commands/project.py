"""The project file: what a repository says once, so that no command has to repeat it."""

import glob
import tomllib
from pathlib import Path
from typing import Any

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._probe.header import TEXTS, checked
from diffcut._system.text_files import about, clean_text, read_bytes

_KEYS = {"probes": TEXTS}


def project_probes() -> list[str]:
    """From the current folder. A fetched candidate must not choose what it is measured with."""
    for path, keys in ((Path("diffcut.toml"), ()), (Path("pyproject.toml"), ("tool", "diffcut"))):
        if path.is_file():
            with about(path):
                if table := _table(path, keys):
                    named = checked(table, _KEYS).get("probes", ())
                    return [*dict.fromkeys(name for each in named for name in _expanded(each))]
    return []


def _table(path: Path, keys: tuple[str, ...]) -> dict[str, Any]:
    try:
        table = tomllib.loads(clean_text(read_bytes(path, limits.PROBE_BYTES)))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"It is not valid TOML: {error}.", "Correct that line.") from None
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def _expanded(pattern: str) -> list[str]:
    if not glob.has_magic(pattern) or Path(pattern).exists():
        return [pattern]
    if found := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207 (it may be absolute)
        return found
    raise UsageError(f"No file matches {pattern!r}.", "Correct or remove that entry of `probes`.")
