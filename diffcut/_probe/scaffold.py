"""`diffcut new`: a probe to start from."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from diffcut._builds.ecosystems import SUFFIXES
from diffcut._model.errors import UsageError
from diffcut._probe.header import LANGUAGES, Header, Language, block_lines, read_header
from diffcut._probe.loading import find_probe, load_probe, read_probe
from diffcut._streams.loading import find_sources
from diffcut._system.files import ENVS
from diffcut._system.text_files import about

_TEMPLATES = Path(__file__).parent / "templates"
_PACKAGE = re.compile(r"(@[\w.~-]+/)?\w[\w.~-]*", re.ASCII)
_TYPES = "cut.d.ts"
_TYPED = re.compile(r"""import\((["'])[^"'\n]*cut\.d\.ts\1\)""")
_REPLAY = re.compile(r"^(?=export (?:async )?function\*? replay\w*\(cut[,)])", re.MULTILINE)
Change: TypeAlias = str | tuple[str, ...] | None
"""A key's new value. None removes the key."""


def new_probe(
    ecosystem: str, package: str, *, stream: Path | None, like: str | None, output: Path | None
) -> Path:
    """Write the probe and what it needs, and return its path. No file is ever replaced."""
    output = _output(ecosystem, package, output)
    model = _model(output.suffix, like)
    text, header = read_probe(model)
    reference = _relative(stream, output.parent) if stream else None
    load_probe(model, [stream] if stream else [])  # Refuse a bad stream before anything is written.
    changes: dict[str, Change] = {"package": package}
    if package != header.keys["package"]:
        changes["description"] = None
    files: dict[Path, bytes] = {}
    if reference:
        changes |= {"streams": (reference,), "events": None, "conversation": None}
    elif "conversation" in header.keys:
        changes["conversation"] = _relative(
            model.parent / header.keys["conversation"], output.parent
        )
    elif copies := _copies(header, model, output):
        files = {output.parent / name: source.read_bytes() for name, source in copies.items()}
        changes["streams"] = tuple(copies)
    files |= _files_of_calls(header, model, output)
    with about(model):
        text = edit_header(text, LANGUAGES[output.suffix], changes)
    if output.suffix == ".mjs":
        text = _typed(text)
        if not os.path.lexists(output.with_name(_TYPES)):
            files[output.with_name(_TYPES)] = (ENVS / _TYPES).read_bytes()
    _create({output: text.encode(), **files})
    return output


def _output(ecosystem: str, package: str, output: Path | None) -> Path:
    if not _PACKAGE.fullmatch(package):
        raise UsageError(f"{package!r} is not a package name.", "Give the name with no version.")
    suffix = next(suffix for suffix, name in SUFFIXES.items() if name == ecosystem)
    if output is None:
        return Path(f"{package.removeprefix('@').replace('/', '-')}-probe{suffix}")
    if output.suffix != suffix:
        raise UsageError(
            f"A probe for a package on {ecosystem} must end in {suffix}, and {output} does not.",
            f"Pass --output {output.stem or 'probe'}{suffix}.",
        )
    return output


def _model(suffix: str, like: str | None) -> Path:
    if like is None:
        return _TEMPLATES / f"probe{suffix}"
    model, call = find_probe(like)
    if model.suffix != suffix:
        raise UsageError(
            f"{like} measures a package on {SUFFIXES[model.suffix]}, not {SUFFIXES[suffix]}.",
            "`diffcut probes` lists the built-in probes with their registries.",
        )
    read_probe(model, call)  # The whole file is copied, but a wrong call is still a mistake.
    return model


def _relative(stream: Path, folder: Path) -> str:
    """The user's recording stays where it is: it can hold credentials."""
    if not os.path.isfile(stream):  # noqa: PTH113 (pathlib raises for a name that is too long)
        raise UsageError(f"There is no file at {stream}.", "Pass one recording, saved on disk.")
    relative = os.path.relpath(stream.parent.resolve() / stream.name, folder.resolve())
    if not relative.isprintable():
        raise UsageError(f"A header cannot hold the path {relative!r}.", "Rename the file.")
    return relative


def find_files(patterns: tuple[str, ...], folder: Path) -> list[Path]:
    return [each for each in find_sources(patterns, folder) if isinstance(each, Path)]


def _copies(header: Header, model: Path, output: Path) -> dict[str, Path]:
    """The model's stream files, by their paths from the new probe. Their names stay the same."""
    copies: dict[str, Path] = {}
    for number, source in enumerate(find_files(header.keys.get("streams", ()), model.parent), 1):
        folder = f"{output.stem}-streams"
        if f"{folder}/{source.name}" in copies:
            folder += f"/{number}"
        copies[f"{folder}/{source.name}"] = source
    return copies


def _files_of_calls(header: Header, model: Path, output: Path) -> dict[Path, bytes]:
    """A call's own streams keep their paths from the probe, so its table needs no edit."""
    files = {}
    for call in header.keys.get("calls", {}).values():
        for source in find_files(call.get("streams", ()), model.parent):
            path = Path(os.path.relpath(source, model.parent))
            if os.pardir not in path.parts and not os.path.lexists(output.parent / path):
                files[output.parent / path] = source.read_bytes()
    return files


def _typed(text: str) -> str:
    reference = f'import("./{_TYPES}")'
    if _TYPED.search(text):
        return _TYPED.sub(reference, text)
    return _REPLAY.sub(f"/** @param {{{reference}.Cut}} cut */\n", text)


def _create(files: Mapping[Path, bytes]) -> None:
    """All of the files or none."""
    for path in files:
        if os.path.lexists(path):
            raise UsageError(f"{path} already exists.", "Choose another name with --output.")
    created = []
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                created.append(path)
                file.write(data)
    except OSError as error:
        for done in created:
            done.unlink()
        raise UsageError(
            f"{path} cannot be written: {error.strerror}.", "Choose another place with --output."
        ) from None


def edit_header(text: str, language: Language, changes: Mapping[str, Change]) -> str:
    wanted = {**read_header(text, language).keys, **changes}
    lines = text.split("\n")
    block = block_lines(lines, language.comment)
    toml = [lines[number][len(language.comment) + 1 :] for number in block]
    for key, value in changes.items():
        statement = [] if value is None else [f"{key} = {_toml(value)}"]
        toml[_span(toml, key)] = statement
    lines[block.start : block.stop] = (f"{language.comment} {line}".rstrip() for line in toml)
    edited = "\n".join(lines)
    # The edit goes by lines, and TOML has other ways to write a key, so check what it did.
    with suppress(UsageError):
        if read_header(edited, language).keys == {k: v for k, v in wanted.items() if v is not None}:
            return edited
    raise UsageError(
        "Its header is not written as 'key = value' lines under [tool.diffcut].",
        "Copy the file and edit it yourself.",
    )


def _toml(value: str | tuple[str, ...]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _span(toml: list[str], key: str) -> slice:
    """The lines that set a key. For a key that is not set, the place after `package`."""
    start = next((n for n, line in enumerate(toml) if re.match(rf"\s*{key}\s*=", line)), None)
    if start is None:
        after = len(toml) if key == "package" else _span(toml, "package").stop
        return slice(after, after)
    for end in range(start + 1, len(toml)):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads("\n".join(toml[start:end]))
            return slice(start, end)
    return slice(start, len(toml))
