"""The indexes that uv's variables and its user and system files name. No project's file counts.

uv cannot be asked instead. `--emit-index-url` gives the addresses, but not the logins in variables,
which indexes are flat, the strategy, or the hosts that need no certificate.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from diffcut._builds.pypi.access import Index, Indexes
from diffcut._common.errors import UsageError
from diffcut._system.files import expanded, home


class _Entry(msgspec.Struct, frozen=True):
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    format: str = "simple"


class _Table(msgspec.Struct, frozen=True, rename="kebab"):
    index: tuple[_Entry, ...] = ()
    index_url: str = ""
    extra_index_url: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    index_strategy: str = ""
    allow_insecure_host: tuple[str, ...] = ()
    pip: "_Table | None" = None


@dataclass(frozen=True)
class _Layer:
    table: _Table
    base: Path
    """What its paths are relative to."""
    is_pip: bool = False

    def older_entries(self) -> list[_Entry]:
        """Those of the settings that are named after pip's."""
        url, extras = self.table.index_url, self.table.extra_index_url
        return [*([_Entry(url, default=True)] if url else []), *map(_Entry, extras)]

    def parse(self, entry: _Entry) -> Index:
        index = Index.parse(entry.url, flat=entry.format == "flat", base=self.base)
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', entry.name.upper())}"
        user, password = (os.environ.get(f"{prefix}_{key}", "") for key in ("USERNAME", "PASSWORD"))
        return replace(index, login=(user, password)) if user or password else index


def read_uv_indexes(pip: Indexes) -> Indexes:
    """uv's indexes. Where it names none, or no default among them, pip's stand in."""
    layers = _layers()
    tables = [layer.table for layer in layers]
    variables, *files = layers
    # Among the files, any [[index]] outranks any index-url, even one under [pip].
    ranked = [
        *((variables, entry) for entry in (*variables.table.index, *variables.older_entries())),
        *((layer, entry) for layer in files if not layer.is_pip for entry in layer.table.index),
        *((layer, entry) for layer in files for entry in layer.older_entries()),
    ]
    named = [(entry, layer.parse(entry)) for layer, entry in ranked]
    # An explicit index serves only the packages that a project assigns to it.
    defaults = [index for entry, index in named if entry.default and not entry.explicit]
    extras = [index for entry, index in named if not entry.default and not entry.explicit]
    links = [
        Index.parse(url, flat=True, base=layer.base)
        for layer in layers
        for url in layer.table.find_links
    ]
    hosts = [host.split("://")[-1] for table in tables for host in table.allow_insecure_host]
    base = replace(pip, unverified_hosts=(*pip.unverified_hosts, *hosts), pip_options=())
    if (retries := os.environ.get("UV_HTTP_RETRIES", "")).isdecimal():
        base = replace(base, connection=replace(pip.connection, retries=int(retries)))
    if any(table.no_index for table in tables):
        return replace(base, default=None, extras=tuple(links))
    if not defaults and not extras:
        return replace(base, extras=(*links, *pip.extras))
    strategy = next((table.index_strategy for table in tables if table.index_strategy), "")
    return replace(
        base,
        default=defaults[0] if defaults else pip.default,
        extras=(*links, *extras),
        first_wins=strategy != "unsafe-best-match",
    )


def _layers() -> list[_Layer]:
    """The strongest first."""
    layers = []
    for file in _files():
        try:
            table = msgspec.toml.decode(file.read_bytes(), type=_Table)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise UsageError(
                f"Cannot read uv's configuration in {file}: {error}.",
                "Mend that file, or set UV_NO_CONFIG=1.",
            ) from None
        layers.append(_Layer(table, file.parent))
    for_pip = [_Layer(it.table.pip, it.base, is_pip=True) for it in layers if it.table.pip]
    return [_Layer(_variables(), Path()), *for_pip, *layers]


def _variables() -> _Table:
    def words(name: str) -> tuple[str, ...]:
        return tuple(os.environ.get(name, "").split())

    def entry(text: str, default: bool) -> _Entry:
        named = re.fullmatch(r"([\w.-]+)=(.+)", text)
        return _Entry(named[2], named[1], default) if named else _Entry(text, default=default)

    return _Table(
        index=(
            *(entry(text, default=False) for text in words("UV_INDEX")),
            *(entry(text, default=True) for text in words("UV_DEFAULT_INDEX")),
        ),
        index_url=os.environ.get("UV_INDEX_URL", ""),
        extra_index_url=words("UV_EXTRA_INDEX_URL"),
        find_links=tuple(filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))),
        index_strategy=os.environ.get("UV_INDEX_STRATEGY", ""),
        allow_insecure_host=words("UV_INSECURE_HOST"),
    )


def _files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [expanded(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    user = Path(os.environ.get("XDG_CONFIG_HOME") or home() / ".config", "uv/uv.toml")
    shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep), "/etc"]
    system = [file for folder in shared if (file := Path(folder, "uv/uv.toml")).is_file()]
    return [file for file in (user, *system[:1]) if file.is_file()]
