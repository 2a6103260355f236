"""The commands and their options."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from diffcut._model.errors import UsageError
from diffcut._model.words import did_you_mean

_ABOUT = "Replay a stream through two builds of an SDK, cut at every point, and see what changed."
_SOURCES = """\
PROBE is a file or a built-in's name (see: diffcut probes). SOURCE is latest, previous, a version,
the path or URL of a wheel, sdist or npm tarball, a folder, git+URL@REF[#subdirectory=DIR], or a
pull request's URL.
"""
_EXITS = """\
exit codes:
  0  measured, nothing regressed
  1  a cut regressed, --expect-fix was not met, or sweep found a defect
  2  bad usage or a bad input file
  3  the guard refused, or the registry could not be asked
  4  could not measure
"""


class _Once(argparse.Action):
    """For an option that users expect to add up: dropping the first would go unnoticed."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise UsageError(f"{flag} takes one file.", "Join the changes into one diff.")
        setattr(namespace, self.dest, value)


# Each option once: its placeholder (None for a switch) and its help.
_OPTIONS: dict[str, tuple[str | None, str]] = {
    "--stream": ("FILE", "a recording to use in place of the probe's streams (repeatable)"),
    "--fails": ("GLOB", "streams whose right outcome is an error (repeatable)"),
    "--cuts": ("KINDS", "events, bytes, splits (default: events)"),
    "--endings": (
        "NAMES",
        "clean, drop, reset, stall, abort (default: the probe's, else clean,drop)",
    ),
    "--spellings": ("NAMES", "other legal spellings to run beside the recording, or all"),
    "--thorough": (None, "all cuts, endings and spellings, in a sensible combination"),
    "--timeout": ("SECONDS", "replaces the probe's timeout"),
    "--patch": ("FILE", "lay a patch over the installed files of the candidate or the build"),
    "--onto-release": (None, "put the candidate's own commits onto the release's tag"),
    "--base": ("BRANCH", "the branch that the candidate is meant for, where git cannot tell"),
    "--release-tag": ("TAG", "the release's tag, if its spelling is unusual; may hold {version}"),
    "--build-command": ("COMMAND", "a shell command that builds a source tree"),
    "--index-url": ("URL", "the one registry for both the look-up and the install"),
    "--line": ("SPEC", "take 'latest' within a maintained line, such as '<2'"),
    "--allow-stale": (None, "go on although no side is the latest release"),
    "--allow-unproven-order": (None, "go on although nothing shows which side is newer"),
    "--with": ("REQ", "add or pin a dependency (repeatable)"),
    "--baseline-with": ("REQ", "the same, for the baseline alone"),
    "--candidate-with": ("REQ", "the same, for the candidate alone"),
    "--as-of": ("DATE", "freeze dependencies at a date, or at each release's own with 'release'"),
    "--installer": ("uv|pip", "pip means virtualenv and pip, with pip's own configuration"),
    "--python": ("PYTHON", "a version or a path"),
    "--node": ("NODE", "a version or a path"),
    "--install-scripts": (None, "let npm run install scripts"),
    "--expect-fix": (None, "fail unless a cut is fixed and none is still broken"),
    "--jobs": ("N", "the most cuts at once (default: one a core, plus those that only wait)"),
    "--isolate": (None, "a fresh process for every cut, however slow"),
    "--only": (
        "ROW",
        "one row, with the SDK's logs: STREAM/SPELLING/CUTS/ENDING/K, or just drop/2",
    ),
    "--shard": ("I/N", "one share of the plan; diffcut report merges the shares"),
    "--resume": ("FILE", "reuse the rows of an interrupted run"),
    "--output": ("FILE", "also save the result file"),
}
_SPECIAL: dict[str, dict[str, Any]] = {
    "--stream": {"action": "append", "dest": "streams"},
    "--with": {"action": "append", "dest": "with_"},
    "--fails": {"action": "append"},
    "--baseline-with": {"action": "append"},
    "--candidate-with": {"action": "append"},
    "--cuts": {"action": "append"},
    "--endings": {"action": "append"},
    "--spellings": {"action": "append"},
    "--patch": {"action": _Once},
    "--timeout": {"type": float},
    "--jobs": {"type": int},
    "--output": {"type": Path},
}
_PLAN = ("--stream", "--fails", "--cuts", "--endings", "--spellings", "--thorough", "--timeout")
_REGISTRY = ("--index-url", "--line")
_WAIVERS = ("--allow-stale", "--allow-unproven-order")
_RUNTIME = ("--as-of", "--installer", "--python", "--node", "--install-scripts")
_UNRELEASED = ("--patch", "--release-tag", "--build-command")
_RUN = ("--jobs", "--isolate", "--only", "--shard", "--resume")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # With abbreviations, every new option could break someone's script.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}.", f"See: {self.prog} --help")

    def options(self, title: str, *flags: str) -> None:
        group = self.add_argument_group(title)
        for flag in flags:
            metavar, text = _OPTIONS[flag]
            kind = {"metavar": metavar} if metavar else {"action": "store_true"}
            group.add_argument(flag, help=text, **{**kind, **_SPECIAL.get(flag, {})})

    def formats(self, *names: str) -> None:
        names = names or ("terminal", "markdown", "json", "html")
        self.add_argument("--format", choices=names, default="terminal", help="what goes to stdout")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="diffcut", description=_ABOUT, epilog=_EXITS)
    parser.add_argument(
        "--version", action="store_true", dest="show_version", help="show the version"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=_Parser)

    def command(name: str, about: str, epilog: str | None = None) -> _Parser:
        made = commands.add_parser(
            name, help=about, description=f"{about.capitalize()}.", epilog=epilog
        )
        assert isinstance(made, _Parser)
        return made

    _compare(command("compare", "measure a baseline and a candidate", f"{_SOURCES}\n{_EXITS}"))
    _sweep(command("sweep", "measure one build alone", f"{_SOURCES}\n{_EXITS}"))
    _bisect(command("bisect", "find the releases at which outcomes flip"))
    _check(command("check", "refuse a version that is not the latest release"))
    _report(command("report", "render saved results, and merge shards"))
    _comment(command("comment", "post a result to a pull request, or update it there"))
    command("probes", "list the built-in probes").formats("terminal", "json")
    _new(command("new", "write a probe to start from"))
    _cache(command("cache", "show or prune the cache"))

    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        prog = f"diffcut {arguments.command or ''}".strip()
        word, see = unknown[0].partition("=")[0], f"See: {prog} --help"
        hint = see if word in _OPTIONS else did_you_mean(word, [*_OPTIONS, "--format"], see)
        raise UsageError(f"{prog} does not take {word}.", hint)
    if arguments.command is None and not arguments.show_version:
        raise UsageError("Name a command.", parser.format_help().rstrip())
    return arguments


def _compare(parser: _Parser) -> None:
    parser.add_argument("probe", metavar="PROBE")
    parser.add_argument("--candidate", metavar="SOURCE", required=True, help="the newer build")
    parser.add_argument(
        "--baseline", metavar="SOURCE", default="latest", help="or merge-base (default: latest)"
    )
    parser.formats()
    parser.options("result", "--output", "--expect-fix")
    parser.options("cuts", *_PLAN)
    parser.options("unreleased changes", "--onto-release", "--base", *_UNRELEASED)
    parser.options("guard", *_REGISTRY, *_WAIVERS)
    parser.options("environments", "--with", "--baseline-with", "--candidate-with", *_RUNTIME)
    parser.options("running", *_RUN)


def _sweep(parser: _Parser) -> None:
    parser.add_argument("probe", metavar="PROBE")
    parser.add_argument("--build", metavar="SOURCE", default="latest", help="(default: latest)")
    parser.formats()
    parser.options("result", "--output")
    parser.options("cuts", *_PLAN)
    parser.options("unreleased changes", *_UNRELEASED)
    parser.options("guard", *_REGISTRY, *_WAIVERS)
    parser.options("environments", "--with", *_RUNTIME)
    parser.options("running", *_RUN)


def _bisect(parser: _Parser) -> None:
    parser.add_argument("probe", metavar="PROBE")
    parser.add_argument("--from", dest="first", metavar="VERSION", required=True)
    parser.add_argument(
        "--to", dest="last", metavar="VERSION", default="latest", help="(default: latest)"
    )
    parser.formats()
    parser.options("result", "--output")
    parser.options("cuts", *_PLAN)
    parser.options("environments", *_REGISTRY, "--with", *_RUNTIME)
    parser.options("running", "--jobs", "--isolate")


def _check(parser: _Parser) -> None:
    parser.add_argument("package", metavar="pypi:NAME|npm:NAME")
    parser.add_argument(
        "version", metavar="VERSION", nargs="?", help="(default: what is installed here)"
    )
    parser.formats("terminal", "json")
    parser.options("guard", *_REGISTRY, "--allow-stale", "--installer", "--python")


def _report(parser: _Parser) -> None:
    parser.add_argument("files", metavar="RESULT.json", nargs="+", type=Path)
    parser.formats()
    parser.options("result", "--output", "--expect-fix")


def _comment(parser: _Parser) -> None:
    parser.add_argument("files", metavar="RESULT.json", nargs="+", type=Path)
    parser.add_argument(
        "--pr", metavar="OWNER/REPO#N", required=True, help="or the pull request's URL"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the comment and post nothing")


def _new(parser: _Parser) -> None:
    parser.add_argument("package", metavar="pypi:NAME|npm:NAME")
    parser.add_argument("--stream", metavar="FILE", type=Path, help="a recording for it to replay")
    parser.add_argument("--like", metavar="PROBE", help="start from this probe")
    parser.add_argument("--output", metavar="FILE", type=Path, help="where to write it")


def _cache(parser: _Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    parser.add_argument(
        "--days", type=float, default=30, help="prune what is unused for this long (default: 30)"
    )
    parser.add_argument("--all", action="store_true", help="prune everything")
