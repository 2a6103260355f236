"""The commands and their options."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from diffcut._commands.options import SPECS
from diffcut._common.errors import UsageError
from diffcut._common.words import did_you_mean

_ABOUT = "Replay a stream through two builds of an SDK, cut at every point, and see what changed."
_SOURCES = """\
PROBE is a file or a built-in's name (see: diffcut probes). SOURCE is latest, previous, a version,
the path or URL of a wheel, sdist or npm tarball, a folder, git+URL@REF[#subdirectory=DIR], or a
pull request's URL.
"""
OUTCOMES = {
    "regressed": "a problem is new or worse",
    "fixed": "a problem is gone, and none is new",
    "changed": "behaviour differs, and diffcut does not say which is better",
    "no-change": "changed lines ran, and no difference showed",
    "not-reached": "no replay ran a changed line, or no probe loads the package",
    "nothing-shipped": "both builds install the same files",
}
EXIT_CODES = {
    "0": "the run was measured, and nothing regressed",
    "1": "something regressed, an --expect option was not met, or sweep found an unaccepted defect",
    "2": "the command or an input file is wrong",
    "3": "the guard refused, the registry could not be asked, or the code cannot be confined",
    "4": "diffcut could not measure, or a part that failed may hide a problem",
    "130": "you interrupted the run",
}
_SHORT_LIST = 12
"""With no more options than this, a command's `--help` lists them all."""


class _Once(argparse.Action):
    """For an option that users expect to add up: dropping the first would go unnoticed."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise UsageError(f"{flag} takes one file.", "Join the changes into one diff.")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, lists_all: bool, **settings: Any) -> None:
        # With abbreviations, every new option could break someone's script.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)
        self._lists_all = lists_all
        self._help_all = self.add_argument("--help-all", action="help", help=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}.", f"See: {self.prog} --help")

    def options(self, command: str, *, has_result: bool = True) -> None:
        """Add those that say where the answer goes, and the command's share of `Options`."""
        formats = ("terminal", "markdown", "json", "html") if has_result else ("terminal", "json")
        self.add_argument(
            "--format", choices=formats, default="terminal", help="what goes to stdout"
        )
        group = cache(self.add_argument_group)
        if has_result:
            text = "also save the result file; FILE.json.xz is compressed"
            group("result").add_argument("--output", metavar="FILE", type=Path, help=text)
        specs = {name: spec for name, spec in SPECS.items() if command in spec.commands}
        is_shortened = len(specs) > _SHORT_LIST and not self._lists_all
        if is_shortened:
            self._help_all.help = "also show the options that are needed less often"
        for name, spec in specs.items():
            kind: dict[str, Any] = {"action": "store_const", "const": not spec.default}
            if spec.value:
                action = "append" if spec.many else _Once if name == "patch" else "store"
                kind = {"action": action, "metavar": spec.value, "type": spec.type}
            text = spec.help + " (repeatable)" * (spec.many == "repeated")
            if is_shortened and not spec.is_common:
                text = argparse.SUPPRESS
            group(spec.group).add_argument(spec.flag, dest=name, help=text, **kind)
            if spec.off:
                kind = {"action": "store_const", "const": spec.default, "help": argparse.SUPPRESS}
                self.add_argument(spec.off, dest=name, **kind)


def _listed(title: str, meanings: Mapping[str, str]) -> str:
    width = max(map(len, meanings))
    return f"{title}:\n" + "".join(f"  {name:{width}}  {text}\n" for name, text in meanings.items())


def parsers(*, lists_all: bool) -> tuple[_Parser, Mapping[str, _Parser]]:
    """The program's parser, and that of each command."""
    exits = _listed("exit codes", EXIT_CODES)
    parser = _Parser(lists_all, prog="diffcut", description=_ABOUT, epilog=exits)
    parser.add_argument(
        "--version", action="store_true", dest="show_version", help="show the version"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=_Parser)

    def command(name: str, about: str, *notes: str) -> _Parser:
        description, epilog = f"{about.capitalize()}.", "\n".join(notes)
        return commands.add_parser(
            name, help=about, description=description, epilog=epilog, lists_all=lists_all
        )

    _declare_measuring(command, exits)
    _declare_others(command)
    return parser, commands.choices


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser, _ = parsers(lists_all="--help-all" in argv)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        prog = f"diffcut {arguments.command or ''}".strip()
        word, see = unknown[0].partition("=")[0], f"See: {prog} --help-all"
        flags = [*(spec.flag for spec in SPECS.values()), "--output", "--format"]
        hint = see if word in flags else did_you_mean(word, flags, see)
        raise UsageError(f"{prog} does not take {word}.", hint)
    if arguments.command is None and not arguments.show_version:
        raise UsageError("Name a command.", parser.format_help().rstrip())
    return arguments


def _declare_measuring(command: Callable[..., _Parser], exits: str) -> None:
    outcomes = _listed("outcomes", OUTCOMES)
    verify = command("verify", "find out what a change does", _SOURCES, outcomes, exits)
    text = "the change (default: the current folder, or with --patch the latest release)"
    verify.add_argument("source", metavar="SOURCE", nargs="?", help=text)
    text = "a probe to use (repeatable; default: the project's, else the built-in ones that fit)"
    verify.add_argument("--probe", dest="probes", metavar="PROBE", action="append", help=text)
    text = "the older build, merge-base or HEAD (default: whichever shows the change alone)"
    verify.add_argument("--baseline", metavar="SOURCE", help=text)
    verify.options("verify")

    compare = command("compare", "measure a baseline and a candidate", _SOURCES, exits)
    compare.add_argument("probe", metavar="PROBE")
    text = "the newer build (with --baseline HEAD, by default the current folder)"
    compare.add_argument("--candidate", metavar="SOURCE", help=text)
    text = "the older build, merge-base, or HEAD for a folder's last commit (default: latest)"
    compare.add_argument("--baseline", metavar="SOURCE", default="latest", help=text)
    compare.options("compare")

    sweep = command("sweep", "measure one build alone", _SOURCES, exits)
    text = "(default: all that diffcut.toml or [tool.diffcut] in pyproject.toml lists)"
    sweep.add_argument("probe", metavar="PROBE", nargs="?", help=text)
    text = "(default: latest, or with no PROBE the current folder if it holds the package)"
    sweep.add_argument("--build", metavar="SOURCE", help=text)
    sweep.options("sweep")

    bisect = command("bisect", "find the releases at which behaviour changes")
    bisect.add_argument("probe", metavar="PROBE")
    bisect.add_argument("--from", dest="first", metavar="VERSION", required=True)
    text = "(default: latest)"
    bisect.add_argument("--to", dest="last", metavar="VERSION", default="latest", help=text)
    bisect.options("bisect")


def _declare_others(command: Callable[..., _Parser]) -> None:
    record = command("record", "save the responses that a command gets from a server")
    text = "the server to pass requests on to, such as https://api.example.com/v1"
    record.add_argument("--upstream", metavar="URL", required=True, help=text)
    record.add_argument("--output", metavar="FILE.har", type=Path, required=True)
    text = "a port on loopback to listen on (default: any free one)"
    record.add_argument("--port", metavar="N", type=int, default=0, help=text)
    text = "what to run, after --. It finds the address in DIFFCUT_URL (default: wait for Ctrl-C)"
    record.add_argument("argv", metavar="COMMAND", nargs="*", help=text)

    check = command("check", "refuse a version that is not the latest release")
    check.add_argument("package", metavar="pypi:NAME|npm:NAME")
    text = "(default: what is installed here)"
    check.add_argument("version", metavar="VERSION", nargs="?", help=text)
    check.options("check", has_result=False)

    report = command("report", "show saved results again, and merge shards")
    report.add_argument("files", metavar="RESULT.json", nargs="+", type=Path)
    report.options("report")

    repro = command("repro", "write a script that shows one problem without diffcut")
    repro.add_argument("file", metavar="RESULT.json", type=Path)
    text = "a finding's id, as the report gives it (default: the gravest)"
    repro.add_argument("finding", metavar="FINDING", nargs="?", help=text)
    text = "where to write the script (default: stdout)"
    repro.add_argument("--output", metavar="FILE", type=Path, help=text)

    comment = command("comment", "post a result to a pull request, or update it there")
    comment.add_argument("files", metavar="RESULT.json", nargs="+", type=Path)
    text = "or the pull request's URL"
    comment.add_argument("--pr", metavar="OWNER/REPO#N", required=True, help=text)
    comment.add_argument(
        "--dry-run", action="store_true", help="print the comment and post nothing"
    )

    command("probes", "list the built-in probes").options("probes", has_result=False)

    new = command("new", "write a probe to start from")
    new.add_argument("package", metavar="pypi:NAME|npm:NAME")
    new.add_argument("--stream", metavar="FILE", type=Path, help="a recording for it to replay")
    new.add_argument("--like", metavar="PROBE", help="start from this probe")
    new.add_argument("--output", metavar="FILE", type=Path, help="where to write it")

    cache = command("cache", "show or prune the cache")
    cache.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    text = "prune what is unused for this long (default: 30)"
    cache.add_argument("--days", type=float, default=30, help=text)
    cache.add_argument("--all", action="store_true", help="prune everything")
