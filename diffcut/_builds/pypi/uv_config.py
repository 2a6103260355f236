"""The indexes that uv's variables and its user and system files name. No project's file counts."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from diffcut._builds.pypi.access import Index, Indexes
from diffcut._model.errors import UsageError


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

    def entries(self) -> list[_Entry]:
        table = self.table
        return [
            *table.index,
            *([_Entry(table.index_url, default=True)] if table.index_url else []),
            *map(_Entry, table.extra_index_url),
        ]

    def parse(self, entry: _Entry) -> Index:
        index = Index.parse(entry.url, flat=entry.format == "flat", base=self.base)
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', entry.name.upper())}"
        user, password = (os.environ.get(f"{prefix}_{key}", "") for key in ("USERNAME", "PASSWORD"))
        return replace(index, login=(user, password)) if user or password else index


def read_uv_indexes(pip: Indexes) -> Indexes:
    """uv's indexes. Where it names none, or no default among them, pip's stand in."""
    layers = _layers()
    tables = [layer.table for layer in layers]
    named = [(entry, layer.parse(entry)) for layer in layers for entry in layer.entries()]
    # An explicit index serves only the packages that a project assigns to it.
    defaults = [index for entry, index in named if entry.default and not entry.explicit]
    extras = [index for entry, index in named if not entry.default and not entry.explicit]
    links = [
        Index.parse(url, flat=True, base=layer.base)
        for layer in layers
        for url in layer.table.find_links
    ]
    hosts = [host.split("://")[-1] for table in tables for host in table.allow_insecure_host]
    connection = replace(
        pip.connection, unverified_hosts=(*pip.connection.unverified_hosts, *hosts)
    )
    if any(table.no_index for table in tables):
        return Indexes(None, tuple(links), connection=connection)
    if not defaults and not extras:
        return Indexes(pip.default, (*links, *pip.extras), connection=connection)
    strategy = next((table.index_strategy for table in tables if table.index_strategy), "")
    return Indexes(
        default=defaults[0] if defaults else pip.default,
        extras=(*links, *extras),
        first_wins=strategy != "unsafe-best-match",
        connection=connection,
    )


def _layers() -> list[_Layer]:
    """The strongest first."""
    layers = [_Layer(_variables(), Path())]
    for file in _files():
        try:
            table = msgspec.toml.decode(file.read_bytes(), type=_Table)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise UsageError(
                f"Cannot read uv's configuration in {file}: {error}.",
                "Mend that file, or set UV_NO_CONFIG=1.",
            ) from None
        layers += [_Layer(part, file.parent) for part in (table.pip, table) if part]
    return layers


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
        return [Path(chosen).expanduser()]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep), "/etc"]
    system = [file for folder in shared if (file := Path(folder, "uv/uv.toml")).is_file()]
    return [file for file in (user, *system[:1]) if file.is_file()]
