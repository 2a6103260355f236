"""Finding and reading the user's .npmrc files, in npm's order of precedence.

npm cannot be asked instead. It withholds logins, takes over 100 ms to start, and would obey the
.npmrc that a branch has committed.
"""

import json
import os
import re
import shutil
from pathlib import Path

from diffcut._builds.npm.projects import workspace_root
from diffcut._builds.npm.runtimes import npm_beside
from diffcut._common.errors import UsageError
from diffcut._probe.bounds import Bounds
from diffcut._system.files import expanded

_VARIABLE = re.compile(r"(?<!\\)\$\{([^${}?]+)(\?)?\}")
_COMMENT = re.compile(r"(?<!\\)[;#].*")
_PREFIX = "npm_config_"
_OF_A_REGISTRY = re.compile(r"(@[^:]+:)?registry|//.*|fetch-retries")


def read_user_settings() -> dict[str, str]:
    """Variables over the project's file, over the user's, the global one and npm's own."""
    node = shutil.which("node")
    executable = Path(node).resolve() if node else None
    npm = npm_beside(executable) if executable else None
    builtin = _read(npm.parent.parent / "npmrc") if npm else {}
    nearest = _projects_settings() | _variables()
    user = _read(Path(nearest.get("userconfig", "~/.npmrc")))
    known = builtin | user | nearest
    prefix = known.get("prefix") or (executable and executable.parent.parent)
    shared = known.get("globalconfig") or (prefix and Path(prefix, "etc", "npmrc"))
    return builtin | (_read(Path(shared)) if shared else {}) | user | nearest


def parse(text: str, *, expands: bool = True) -> dict[str, str]:
    """The items of a list (`ca[]=`) are joined with line ends."""
    settings: dict[str, str] = {}
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):  # What follows belongs to a section, which npm does not use.
            break
        left, equals, right = line.partition("=")
        if equals and not line.startswith((";", "#")):
            key, value = (_expand(it) if expands else it for it in map(_unquote, (left, right)))
            name = key.removesuffix("[]")
            settings[name] = f"{settings.get(name, '')}\n{value}".strip() if name != key else value
    return settings


def _projects_settings() -> dict[str, str]:
    """A committed file may be a stranger's, so it gets no variable, proxy or certificate.

    Nor does a branch choose the registry that has its baseline.
    """
    bounds = Bounds.of(path := _project() / ".npmrc")
    if os.path.lexists(path) and not bounds.is_tracked:
        return _read(path)
    earlier = bounds.before_the_branch(re.escape(bounds.holder.as_posix()))
    if earlier is None:
        settings = _read(path, expands=False)
    else:
        settings = parse("".join(earlier.values()).removeprefix("\ufeff"), expands=False)
    return {
        key: value
        for key, value in settings.items()
        # A login that it takes from a variable leaves the user's own in force.
        if _OF_A_REGISTRY.fullmatch(key) and not (key.startswith("//") and "${" in value)
    }


def _project() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "package.json").is_file() or (folder / "node_modules").is_dir():
            return workspace_root(folder, Path(folder.anchor))
    return here


def _variables() -> dict[str, str]:
    settings = {}
    for variable, value in os.environ.items():
        if variable.lower().startswith(_PREFIX) and value:
            key = variable[len(_PREFIX) :]
            settings[key if key.startswith("//") else key.lower().replace("_", "-")] = value
    return {key: _expand(value) for key, value in settings.items()}


def _read(path: Path, *, expands: bool = True) -> dict[str, str]:
    try:
        text = expanded(path).read_text(encoding="utf-8-sig", errors="replace")
        return parse(text, expands=expands)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.",
            "It may name your registry, so make it readable or remove it.",
        ) from None


def _unquote(text: str) -> str:
    text = text.strip()
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "'\"":
        return re.sub(r"\\([;#])", r"\1", _COMMENT.sub("", text)).strip()
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]


def _expand(text: str) -> str:
    return _VARIABLE.sub(lambda found: os.environ.get(found[1], "" if found[2] else found[0]), text)
