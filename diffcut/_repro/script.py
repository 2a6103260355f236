"""Putting a script together from the templates of its language."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib import resources
from itertools import pairwise

import jinja2

from diffcut._cases.case import Case as Scenario
from diffcut._common.errors import UsageError
from diffcut._common.values import Json, strings_in
from diffcut._judge.results import Result
from diffcut._model.records import AS_RECORDED, Row
from diffcut._model.transport_traits import FAILURE
from diffcut._probe.header import LANGUAGES, SUFFIXES, Header, block_lines, read_header
from diffcut._report import build_names
from diffcut._report.cut_positions import Positions
from diffcut._report.document import Line, text_of
from diffcut._report.text import one_line, without_commands
from diffcut._repro.checks import Check, check_for
from diffcut._repro.choice import Chosen, UnscriptableError
from diffcut._repro.javascript import JAVASCRIPT
from diffcut._repro.language import Language, ProbeCode, mentions
from diffcut._repro.python import PYTHON
from diffcut._repro.restore import MEASURE_AGAIN, restored_cases, restored_probe
from diffcut._repro.server import server_for
from diffcut._repro.steps import Data
from diffcut._streams.framings import added_errors
from diffcut._system.text_files import about
from diffcut._system.variables import NO_TELEMETRY

ORIGIN = "diffcut wrote this script from a result file."
_NOTICE = (
    "It exits 1 while the problem is there, 0 once it is gone, and 2 if it cannot tell. "
    f"{ORIGIN} The call below is that file's probe, which is code: read it before you run it."
)
_LANGUAGES = {".py": PYTHON, ".mjs": JAVASCRIPT}
_LABELS = {"settled": "returned", "delivered": "items"}
"""A script's reader does not know diffcut's words."""
_MEMBERS = ("aborted", "signal", "saved", "note", "violate")
_FOR_ANY_PACKAGE = ("DO_NOT_TRACK", "OTEL_SDK_DISABLED")
_WIDTH = 100
_LONGEST_PAUSE = 0.1
_SECONDS_TO_START = 5
"""An SDK may load much of itself during its first call."""


def suffix_of(result: Result) -> str:
    for suffix, ecosystem in SUFFIXES.items():
        if ecosystem == result.package.ecosystem:
            return suffix
    raise UsageError(f"There is no registry named {result.package.ecosystem!r}.", MEASURE_AGAIN)


def write_script(chosen: Chosen, file: str) -> str:
    """For the smallest cut of the finding that a script can show."""
    result, suffix = chosen.result, suffix_of(chosen.result)
    if not result.probe.text:
        raise UsageError("The result does not hold its probe.", MEASURE_AGAIN)
    with about("The result's probe"):
        header = read_header(result.probe.text, LANGUAGES[suffix])
        probe = restored_probe(result, header)
    lines = result.probe.text.split("\n")
    block = block_lines(lines, LANGUAGES[suffix].comment)
    text = "\n".join([*lines[: block.start - 1], *lines[block.stop + 1 :]])
    language = _LANGUAGES[suffix]
    code = language.probe_code(text, probe.function)
    refusals: list[UnscriptableError] = []
    for row in chosen.rows():
        try:
            scenario = restored_cases(result, probe, row)
            check = check_for(chosen, row, scenario)
            values = _of_the_cut(chosen, row, scenario, check, code)
        except UnscriptableError as refusal:
            refusals.append(refusal)
        else:
            values |= _of_the_setup(chosen, header, language)
            template = _templates(language).get_template(f"{language.name}/script.jinja")
            return template.render(values, code=code, file=shlex.quote(one_line(file)))
    first = refusals[0]
    raise UsageError(f"No script can show {chosen.name}. {first.message}", first.hint)


def _of_the_cut(
    chosen: Chosen, row: Row, scenario: Scenario, check: Check, code: ProbeCode
) -> dict[str, object]:
    result, own, probe = chosen.result, chosen.outcome(row), scenario.probe
    known = [each for each in (own, chosen.better(row), chosen.whole(row)) if each]
    reads_events = not probe.wire or re.search(r"\bcut\.events\b", code.text)
    is_served = probe.wire and (not reads_events or any(each.requests for each in known))
    server = server_for(scenario, result.conversation, holds=check.needs_open_stream)
    stream, kinds = scenario.stream, {test.how for test in check.tests}
    events = [
        *stream.events[: scenario.events_sent],
        *added_errors(stream) * row.traits.sends_error,
    ]
    slowest = max((each.elapsed_ms / 1000 for each in known if not each.was_killed), default=0)
    where = Positions(result.streams, probe.transport).describe([row], name_stream=False)
    build = _text(build_names.describe(chosen.build, result.package))
    is_change = chosen.finding.change == "changed"
    return {
        "about": f"{result.package.name} {build}: {chosen.finding.title.rstrip('.')}. Here the "
        f"{probe.transport.noun} stops {_text(where)}.",
        "verdicts": ("It behaves as the baseline does.", "It differs from the baseline.")
        if is_change
        else ("The problem is gone.", "The problem is there."),
        "function": probe.function,
        "transport": probe.transport.name,
        "timeout": scenario.timeout,
        "limit": round(max(3 * scenario.timeout, 2 * slowest) + _SECONDS_TO_START),
        "pause": min(_LONGEST_PAUSE, round(scenario.timeout / 10, 3)),
        # The client's own timeout would close a leaked stream, so the script looks before that.
        "last_wait": min(1, round(scenario.timeout / 2, 3)) if "left_open" in check.fields else 1,
        "server": server if is_served else None,
        "uses": server.uses | ({"sized"} if stream.sized else set()),
        "holds": not server.uses.isdisjoint({"HOLD", "HOLD_IF_STOPPED", "REPEAT"}),
        "is_answering": row.traits.counts_items or row.traits.keeps_alive,
        "failure": FAILURE,
        "events": [event.payload for event in events] if reads_events else None,
        "stop_after": row.k if row.traits.counts_items else None,
        "members": [n for n in _MEMBERS if result.probe.imports or mentions(code.text, n)],
        "check": check,
        "fields": check.fields,
        "lists": "listed" in kinds
        or "last" in kinds
        or any(test.value for test in check.tests if test.how in ("begins", "among")),
        "parses": row.spelling != AS_RECORDED and _shows_json_text(check),
        "has_objects": _holds_an_object(
            [[each.settled, each.content, *each.delivered, *each.notes.values()] for each in known]
        ),
        "own_error": own.error.type if own.error else "",
        "is_watched": check.process_ends or (own.was_killed and own.verdict == "hung"),
    }


def _of_the_setup(chosen: Chosen, header: Header, language: Language) -> dict[str, object]:
    result, build = chosen.result, chosen.build
    is_released = build.published and not build.patch
    packages = " ".join([result.package.name, *build.dependencies])
    quiet = {
        name: value
        for name, value in NO_TELEMETRY.items()
        if name in _FOR_ANY_PACKAGE or name.partition("_")[0].lower() in packages
    }
    folders = [path for each in result.probe.imports for path in (each, f"{each}/..")]
    beside = " Keep it beside the probe, as it imports the same local files." * bool(folders)
    # A package may need a newer interpreter than the one that its reader has by default.
    minor = re.match(r"[0-9]+\.[0-9]+", result.runtime.version)
    return {
        "package": result.package.name,
        "is_released": is_released,
        "requires": header.requires or (f">={minor[0]}" if minor else None),
        "runtime": f"{result.runtime.name} {result.runtime.version}" if minor else None,
        "requirements": [*_requirements(chosen, header, language, with_package=is_released)],
        "variables": {**quiet, "NO_PROXY": "*", "no_proxy": "*"},
        "folders": folders,
        "notice": _NOTICE + beside,
    }


def _requirements(
    chosen: Chosen, header: Header, language: Language, *, with_package: bool
) -> Iterator[str]:
    """What the probe and the command line asked for, each in the version that was measured."""
    result, build = chosen.result, chosen.build
    language.pin(result.package.name, build.version)  # Both must be well-formed.
    flags = ("--with", f"--{chosen.side}-with")
    try:
        words = shlex.split(result.command)
    except ValueError:
        words = []
    added = [word for flag, word in pairwise(words) if flag in flags]
    named = map(language.package_of, [result.package.name, *added, *header.dependencies])
    versions = {**build.dependencies, result.package.name: build.version}
    for name, spec in dict(named).items():
        if spec and name in versions and (with_package or name != result.package.name):
            # npm may install several copies. The first is the one that the probe imports.
            yield language.pin(spec, versions[name].partition(", ")[0])


def _shows_json_text(check: Check) -> bool:
    return any(
        text.lstrip().startswith(("{", "[")) for text in strings_in([*check.values.values()])
    )


def _holds_an_object(value: Json) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(map(_holds_an_object, value))
    )


def _text(line: Line) -> str:
    return "".join(map(text_of, line))


def _templates(language: Language) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template),
        line_statement_prefix="%",
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "literal": language.literal,
        "piece": partial(_piece, language),
        "entries": partial(_entries, language),
        "modules": partial(_modules, language),
        "label": _label,
        "call": _call,
        "comment": _comment,
    }
    return environment


def _template(name: str) -> str:
    text = resources.files("diffcut._repro").joinpath("templates", name).read_text("utf-8")
    # Jinja would drop a blank line that follows a statement.
    return re.sub(r"(?m)^(%.*\n)\n", '\\1{{ "" }}\n', text)


def _piece(language: Language, piece: Data) -> str:
    code = language.literal(piece.data)
    if piece.fills:
        code = f"fill({code}, request)"
    if piece.first_byte is not None:
        code = f"frame({piece.first_byte:#04x}, {code})"
    is_whole = piece.start is None and piece.stop is None
    return code if is_whole else language.part(code, piece.start, piece.stop)


def _entries(language: Language, values: Mapping[str, Json]) -> list[str]:
    return [f"{language.literal(_label(k))}: {language.literal(v)}" for k, v in values.items()]


def _modules(language: Language, code: str) -> list[str]:
    """Those of the standard library that the code uses."""
    return [n for n in language.modules if re.search(rf"(?<![\w.]){re.escape(n)}\.\w", code)]


def _label(field: str) -> str:
    return _LABELS.get(field, field)


def _call(start: str, arguments: Iterable[object], brackets: str = "()") -> str:
    """On one line if that is short, else with a line for each argument."""
    words = [*map(str, arguments)]
    line = f"{start}{brackets[0]}{', '.join(words)}{brackets[1]}"
    if len(line) < _WIDTH or len(words) < 2:
        return line
    return "".join([start, brackets[0], *(f"\n    {word}," for word in words), "\n", brackets[1]])


def _comment(text: str, mark: str) -> str:
    lines = textwrap.wrap(without_commands(one_line(text)), _WIDTH - 3, break_on_hyphens=False)
    return "\n".join(f"{mark} {line}" for line in lines)
