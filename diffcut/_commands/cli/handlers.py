"""What each command does with its arguments. Each returns its exit code."""

import json
import os
import re
import secrets
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

import diffcut
from diffcut._commands.cli import console
from diffcut._commands.options import Options
from diffcut._common.errors import DiffcutError, UsageError
from diffcut._judge.conclusion import gravest
from diffcut._judge.results import ProjectSweep, Result, Results, Saved
from diffcut._results import saved

INTERRUPTED = 130
_SUGGESTED = re.compile(r"^  diffcut (?:compare|sweep|bisect) .*", re.MULTILINE)


def _measure(arguments: Namespace) -> int:
    job: Callable[..., Saved] = getattr(diffcut, arguments.command)
    output: Path | None = arguments.output
    if output:
        saved.check_writable(output)
        _check_replaceable(output)
        if output.suffix in (".html", ".md"):
            console.say(f"--output saves JSON. For a report, redirect stdout: > {output}")
    try:
        with closing(console.Progress()) as progress:
            result = job(**_keywords(arguments), on_message=console.say, on_progress=progress)
    except diffcut.Interrupted as stopped:
        path = _keep(stopped.result, output)
        if path and isinstance(stopped.result, Results):
            console.say(f"Interrupted. What was measured is saved in {path}, marked incomplete.")
        elif path and isinstance(stopped.result, Result):
            console.say(
                f"Interrupted. {len(stopped.result.rows):,} rows are saved in {path}, marked "
                "incomplete.\nTo go on, run the same command with --resume "
                + shlex.quote(str(path))
            )
        return INTERRUPTED
    except DiffcutError as error:
        error.hint = _with_output_options(error.hint, arguments)
        raise
    _show_and_save([result], arguments)
    return result.exit_code


verify = compare = sweep = bisect = _measure


def record(arguments: Namespace) -> int:
    from diffcut._commands.record import record as job

    where = arguments.upstream, arguments.output, arguments.port
    return job(*where, arguments.argv, write=console.write, say=console.say)


def check(arguments: Namespace) -> int:
    checked = diffcut.check(**_keywords(arguments), on_message=console.say)
    is_json = arguments.format == "json"
    console.write(msgspec.json.encode(checked).decode() if is_json else checked.summary)
    return 0


def report(arguments: Namespace) -> int:
    if arguments.output:
        _check_replaceable(arguments.output)
    results = saved.load(arguments.files)
    expected = {name: getattr(arguments, name) or False for name in ("expect_fix", "expect_same")}
    if any(expected.values()):
        Options.read(expected)
        if any(isinstance(result, ProjectSweep) for result in results):
            flag = "--expect-fix" if arguments.expect_fix else "--expect-same"
            raise UsageError("A sweep has one build, and so shows no change.", f"Drop {flag}.")
        results = [msgspec.structs.replace(result, **expected) for result in results]
    if arguments.output and len(results) > 1:
        raise UsageError(
            "--output saves one result, and these files hold several.",
            "Give the shards of one run, or drop --output.",
        )
    _show_and_save(results, arguments)
    return gravest(result.exit_code for result in results)


def repro(arguments: Namespace) -> int:
    from diffcut._commands.repro import repro as job

    job(arguments.file, arguments.finding, arguments.output, write=console.write, say=console.say)
    return 0


def comment(arguments: Namespace) -> int:
    from diffcut._commands.github.comment import comment as post

    if text := post(arguments.files, arguments.pr, dry_run=arguments.dry_run, say=console.say):
        console.write(text)
    return 0


def probes(arguments: Namespace) -> int:
    from tabulate import tabulate

    from diffcut._probe.loading import builtin_probes

    listed = builtin_probes()
    if arguments.format == "json":
        console.write(json.dumps([vars(each) for each in listed], default=str, indent=2))
        return 0
    rows = [(each.name, f"{each.ecosystem}:{each.package}", each.description) for each in listed]
    console.write(tabulate(rows, ("probe", "package", "what it replays"), disable_numparse=True))
    console.say("\nTo start from one: diffcut new pypi:NAME|npm:NAME --like PROBE")
    return 0


def new(arguments: Namespace) -> int:
    from diffcut._builds.ecosystems import split_package
    from diffcut._commands.new import new_probe
    from diffcut._probe.loading import function_of

    path, call, copy_of = new_probe(
        *split_package(arguments.package),
        stream=arguments.stream,
        like=arguments.like,
        output=arguments.output,
    )
    console.write(str(path))
    probe = shlex.quote(f"{path}:{call}" if call else str(path))
    if copy_of:
        console.say(f"It makes the same call as the probe {copy_of}. Run: diffcut sweep {probe}")
    else:
        function = function_of(call)
        console.say(f"Put the SDK's call into {function}(), then run: diffcut sweep {probe}")
    return 0


def cache(arguments: Namespace) -> int:
    from tabulate import tabulate

    from diffcut._system.cache import Cache

    store = Cache.default()
    if not arguments.days >= 0:
        raise UsageError(f"--days {arguments.days:g} is no age.", "Give 0 or more, or --all.")
    if arguments.action == "prune":
        console.write(f"Freed {_megabytes(store.prune(0 if arguments.all else arguments.days))}.")
        return 0
    if arguments.all:
        raise UsageError("--all goes with prune.", "Run: diffcut cache prune --all")
    rows = [(each.kind, each.entries, _megabytes(each.size)) for each in store.usage()]
    table = tabulate(rows, ("kind", "entries", "size")) if rows else "It is empty."
    console.write(f"The cache is in {store.root}\n{table}")
    return 0


def _with_output_options(hint: str, arguments: Namespace) -> str:
    """A suggested command is to run in place of the user's, so it keeps where the result goes."""
    words = ["--format", arguments.format] * (arguments.format != "terminal")
    for name in ("output", "jobs"):
        words += [f"--{name}", str(value)] if (value := getattr(arguments, name)) else []
    return _SUGGESTED.sub(lambda found: f"{found[0]} {shlex.join(words)}".rstrip(), hint)


def _show_and_save(results: list[Saved], arguments: Namespace) -> None:
    """Neither depends on the other."""
    output = arguments.output
    path = _keep(results[0], output) if output else None
    console.show(results, arguments.format)
    if path != output:
        raise UsageError(
            f"The result is saved in {path} instead." if path else "The result is not saved.",
            "Move it where you want it." if path else "Free some room, or use --format json.",
        )


def _check_replaceable(output: Path) -> None:
    """Only an earlier result is replaced, which also protects every file that the run reads."""
    from diffcut._probe.bounds import check_link

    check_link(output)
    if os.path.isfile(output) and output.stat().st_size and not _is_result(output):  # noqa: PTH113
        raise UsageError(
            f"--output would overwrite {output}, which is not a diffcut result.",
            "Name another file, such as result.json, or remove that one first.",
        )


def _is_result(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            # JSON or xz. A large file of another kind is not read whole.
            return file.read(1) in b"{\xfd" and bool(saved.read(path))
    except (UsageError, OSError):
        return False


def _keep(result: Saved, output: Path | None) -> Path | None:
    """Save where the user asked, else wherever there is room: a measurement is not thrown away."""
    from diffcut._system.cache import Cache

    name = f"diffcut-{secrets.token_hex(4)}.json"
    places: list[Callable[[], Path]] = [
        *([lambda: output] if output else []),
        lambda: Cache.default().folder("results") / name,
        lambda: Path(tempfile.gettempdir(), name),
        lambda: Path(name).absolute(),
    ]
    for place in places:
        try:
            _check_replaceable(path := place())  # It may have been written during the run.
            diffcut.save(result, path)
        except (UsageError, OSError) as error:
            console.say(error.message if isinstance(error, UsageError) else str(error))
        else:
            return path
    return None


def _keywords(arguments: Namespace) -> dict[str, Any]:
    ours = ("command", "show_version", "format", "output")
    return {name: value for name, value in vars(arguments).items() if name not in ours}


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
