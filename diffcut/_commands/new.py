"""`diffcut new`: a probe to start from."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from diffcut._builds.ecosystem import Settings
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._common.errors import UsageError
from diffcut._guard.current import Scheme
from diffcut._probe.builtin_choice import fitting_builtin
from diffcut._probe.editing import edit_header
from diffcut._probe.header import LANGUAGES, STREAM_KEYS, SUFFIXES, Header
from diffcut._probe.loading import find_probe, load_probe, read_probe
from diffcut._streams.loading import find_sources
from diffcut._streams.stock import FORMAT_KEYS, is_stock
from diffcut._system.cache import Cache
from diffcut._system.files import ENVS
from diffcut._system.text_files import about

_TEMPLATES = Path(__file__).parent / "templates"
_PACKAGE = re.compile(r"(@[\w.~-]+/)?\w[\w.~-]*", re.ASCII)
_TYPES = "cut.d.ts"
_TYPED = re.compile(r"""import\((["'])[^"'\n]*cut\.d\.ts\1\)""")
_REPLAY = re.compile(r"^(?=export (?:async )?function\*? replay\w*\(cut[,)])", re.MULTILINE)
_ERROR_EXAMPLE = re.compile(r"^\S+ # error_event = .*\n", re.MULTILINE)


class NewProbe(NamedTuple):
    path: Path
    call: str | None
    """The one of the file's calls that `--like` named."""
    copy_of: str | None
    """The probe whose code it has, if that measures the same package and so needs no edit."""


def new_probe(
    ecosystem: str, package: str, *, stream: Path | None, like: str | None, output: Path | None
) -> NewProbe:
    """Write the probe and what it needs. No file is ever replaced."""
    output = _output(ecosystem, package, output)
    scheme = open_ecosystem(ecosystem, Settings(Cache.default())).scheme
    given = _reference(stream, output.parent) if stream else None
    template = _TEMPLATES / f"probe{output.suffix.lower()}"
    like = like or fitting_builtin(ecosystem, scheme.normalise(package), stream)
    load_probe(like or template, [stream] if stream else [])  # Refuse before anything is written.
    model, call = find_probe(like or template)
    has_code = bool(like) and model.suffix.lower() == output.suffix.lower()
    text, header = read_probe(model, None if has_code else call)
    streams, files = (_replaced(header, given), {}) if given else _carried(header, model, output)
    is_ready = has_code and scheme.normalise(package) == scheme.normalise(header.keys["package"])
    if has_code:
        changes = _moved_imports(header, model, output) | streams
        changes |= {} if is_ready else {"dependencies": _dependencies(header, package, scheme)}
        files |= _files_of_calls(header, model, output)
    else:
        changes = _for_any_language(header) | streams
        text = read_probe(template)[0]
        if changes.get("error_event") or any(map(is_stock, changes.get("streams") or ())):
            text = _ERROR_EXAMPLE.sub("", text)
    changes["package"] = package
    if given or not is_ready:
        changes["description"] = None
    with about(model):
        text = edit_header(text, LANGUAGES[output.suffix.lower()], changes)
    if output.suffix.lower() == ".mjs":
        text = _typed(text)
        if not os.path.lexists(output.with_name(_TYPES)):
            files[output.with_name(_TYPES)] = (ENVS / _TYPES).read_bytes()
    _create({output: text.encode(), **files})
    return NewProbe(output, call if has_code else None, like if is_ready else None)


def _output(ecosystem: str, package: str, output: Path | None) -> Path:
    if not _PACKAGE.fullmatch(package):
        raise UsageError(f"{package!r} is not a package name.", "Give the name with no version.")
    suffix = next(suffix for suffix, name in SUFFIXES.items() if name == ecosystem)
    if output is None:
        return Path(f"{package.removeprefix('@').replace('/', '-')}-probe{suffix}")
    if output.suffix.lower() != suffix:
        raise UsageError(
            f"A probe for a package on {ecosystem} must end in {suffix}, and {output} does not.",
            f"Pass --output {output.stem or 'probe'}{suffix}.",
        )
    return output


def _for_any_language(model: Header) -> dict[str, Any]:
    """The changes that give the template a model's keys, except those about the model's code."""
    # Each new key goes just below `package`, so the last has to go first.
    keys = {key: value for key, value in reversed([*model.keys.items()]) if value != ()}
    return {"events": None, **keys, "calls": None, "imports": None}


def _moved_imports(model: Header, path: Path, output: Path) -> dict[str, Any]:
    old, new = path.parent.resolve(), output.parent.resolve()
    folders = tuple(os.path.relpath(old / each, new) for each in model.keys.get("imports", ()))
    return {"imports": folders or None}


def _dependencies(model: Header, package: str, scheme: Scheme) -> tuple[str, ...]:
    """The copied code still imports the model's package. The new one is no dependency any more."""
    own = model.keys["package"]
    kept = [
        each for each in model.dependencies if scheme.named_by(each) != scheme.normalise(package)
    ]
    return (*kept, *([] if scheme.normalise(own) in map(scheme.named_by, kept) else [own]))


def _replaced(model: Header, stream: str) -> dict[str, Any]:
    """The changes for a stream that takes the place of the model's own."""
    is_shared = any(call.keys() & STREAM_KEYS for call in model.keys.get("calls", {}).values())
    outdated = FORMAT_KEYS if is_stock(stream) and not is_shared else ()
    return {**dict.fromkeys((*STREAM_KEYS, *outdated)), "streams": (stream,)}


def _carried(model: Header, path: Path, output: Path) -> tuple[dict[str, Any], dict[Path, bytes]]:
    """The changes and the files that give the new probe the model's streams, with their names."""
    if name := model.keys.get("conversation"):
        recording = Path(name) if is_stock(name) else path.parent / name
        return {"conversation": _reference(recording, output.parent)}, {}
    names: list[str] = []
    files = {}
    for number, source in enumerate(find_sources(model.keys.get("streams", ()), path.parent), 1):
        if isinstance(source, str):
            names.append(source)
            continue
        folder = f"{output.stem}-streams"
        if f"{folder}/{source.name}" in names:
            folder += f"/{number}"
        names.append(f"{folder}/{source.name}")
        files[output.parent / names[-1]] = source.read_bytes()
    return {"streams": tuple(names)} if names else {}, files


def _reference(stream: Path, folder: Path) -> str:
    """How a header names it. A user's recording stays where it is: it can hold credentials."""
    if is_stock(stream):
        return str(stream)
    if not os.path.isfile(stream):  # noqa: PTH113 (pathlib raises for a name that is too long)
        raise UsageError(
            f"There is no file at {stream}.", "Pass one saved recording, or stock:NAME."
        )
    relative = os.path.relpath(stream.parent.resolve() / stream.name, folder.resolve())
    if not relative.isprintable():
        raise UsageError(f"A header cannot hold the path {relative!r}.", "Rename the file.")
    return relative


def _files_of_calls(header: Header, model: Path, output: Path) -> dict[Path, bytes]:
    """A call's own streams keep their paths from the probe, so its table needs no edit."""
    files = {}
    for call in header.keys.get("calls", {}).values():
        sources = find_sources(call.get("streams", ()), model.parent)
        for source in (each for each in sources if isinstance(each, Path)):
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
