"""Putting a script together: a header, the probe's code, the data, and the player."""

import re
import shlex
from collections.abc import Iterator, Sequence
from importlib import resources
from itertools import pairwise

from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._judge.results import Result
from diffcut._model.records import Outcome, Row
from diffcut._model.transport_traits import GRPC, HTTP2
from diffcut._probe.header import LANGUAGES, SUFFIXES, Header, block_lines, read_header
from diffcut._probe.probe import Probe
from diffcut._report import build_names
from diffcut._report.cut_positions import Positions
from diffcut._report.document import plain
from diffcut._report.text import one_line
from diffcut._repro.checks import USE_THE_REPORT, Measured, check_data, check_for
from diffcut._repro.choice import Chosen, UnscriptableError
from diffcut._repro.javascript import JAVASCRIPT
from diffcut._repro.language import Language, Parts
from diffcut._repro.python import PYTHON
from diffcut._repro.restore import MEASURE_AGAIN, restored_case, restored_probe
from diffcut._repro.server import server_for
from diffcut._repro.steps import A_SMALLER_FILE
from diffcut._streams.framings import added_errors
from diffcut._streams.stock import stock_body
from diffcut._system.text_files import about
from diffcut._system.variables import NO_TELEMETRY

ORIGIN = "diffcut wrote this script from a result file."
_NOTICE = (
    "It exits 1 while the problem is there, 0 once it is gone, and 2 if it cannot tell. "
    f"{ORIGIN} The call below is that file's probe, which is code: read it before you run it."
)
_LANGUAGES = {".py": PYTHON, ".mjs": JAVASCRIPT}
_PART = re.compile(r"^(?:#|//) part(?:: (.+))?\n", re.MULTILINE)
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
    language, build = _LANGUAGES[suffix], chosen.build
    row, data = _first_that_will_do(chosen, probe, text, language)
    where = Positions(result.streams, probe.transport).describe([row], name_stream=False)
    is_released = build.published and not build.patch
    folders = [path for each in result.probe.imports for path in (each, f"{each}/..")]
    beside = " Keep it beside the probe, as it imports the same local files." * bool(folders)
    # A package may need a newer interpreter than the one that its reader has by default.
    minor = re.match(r"[0-9]+\.[0-9]+", result.runtime.version)
    for_server = language.for_http2 if probe.transport in (HTTP2, GRPC) else ()
    parts = Parts(
        about=f"{result.package.name} {plain(build_names.describe(build, result.package))}: "
        f"{chosen.finding.title.rstrip('.')}. Here the {probe.transport.noun} stops "
        f"{plain(where)}.",
        notice=_NOTICE + beside,
        file=shlex.quote(one_line(file)),
        is_released=is_released,
        requirements=[
            *_requirements(chosen, header, language, with_package=is_released),
            *for_server,
        ],
        requires=header.requires or (f">={minor[0]}" if minor else None),
        runtime=f"{result.runtime.name} {result.runtime.version}" if minor else None,
        variables={**NO_TELEMETRY, "NO_PROXY": "*", "no_proxy": "*"},
        folders=folders,
        probe=text,
        function=probe.function,
        data=data,
        player=_player(suffix, data),
    )
    return language.script(parts)


def _first_that_will_do(
    chosen: Chosen, probe: Probe, code: str, language: Language
) -> tuple[Row, Json]:
    refusals: list[UnscriptableError] = []
    for row in chosen.rows():
        try:
            case = restored_case(chosen.result, probe, row)
            return row, _data(Measured(chosen, row, case, language.has_stray_errors), code)
        except UnscriptableError as refusal:
            refusals.append(refusal)
    first = refusals[0]
    raise UsageError(f"No script can show {chosen.name}. {first.message}", first.hint)


def _data(measured: Measured, code: str) -> Json:
    """All that the player needs to know of one cut."""
    result, row, case, own = measured.chosen.result, measured.row, measured.case, measured.own
    probe, check = case.probe, check_for(measured)
    known = [each for each in (own, measured.better, measured.control) if each]
    reads_events = not probe.wire or re.search(r"\bcut\.events\b", code)
    is_served = probe.wire and (not reads_events or any(each.requests for each in known))
    sent = [request for _, each in row.outcomes() for request in each.request_log]
    server = server_for(case, result.conversation, sent, holds=check.needs_open_stream)
    stream, timeout = case.stream, case.timeout
    errors = added_errors(stream) * row.traits.sends_error
    events = [*stream.events[: case.events_sent], *errors] if reads_events else []
    slowest = max((each.elapsed_ms / 1000 for each in known if not each.was_killed), default=0)
    return {
        "package": result.package.name,
        "timeout": timeout,
        "limit": round(max(3 * timeout, 2 * slowest) + _SECONDS_TO_START),
        "linger": check.linger,
        "is_watched": own.verdict == "crashed" or (own.verdict == "hung" and own.was_killed),
        "stop_after": row.k if row.traits.counts_items else None,
        "events": [event.payload for event in events],
        "server": server if is_served else None,
        "check": check_data(check, measured),
        **(_of_the_file(measured, known) if stream.is_body else {}),
    }


def _of_the_file(measured: Measured, runs: Sequence[Outcome]) -> Json:
    """Its bytes, or the size of a stock body. And the observations that are held against it."""
    stream = measured.case.stream
    digests = {name: it for run in runs for name, it in measured.digests(run).items()}
    if not stream.is_kept and any(each.get("text") for each in digests.values()):
        raise UnscriptableError("The result does not hold the file's text.", A_SMALLER_FILE)
    if measured.control and measured.control.requests > 1:
        raise UnscriptableError("Its client asks for the file more than once.", USE_THE_REPORT)
    is_stock = stream.body == stock_body(len(stream.body))
    return {"file": len(stream.body) if is_stock else stream.body, "digested": [*digests]}


def _player(suffix: str, data: Json) -> str:
    """Without the named parts that this script does not need."""
    needed = {"server", data["server"]["transport"]} if data["server"] else set()
    needed |= {"body"} if "file" in data else set()
    needed |= {"watch"} if data["is_watched"] else set()
    text = resources.files("diffcut._repro.players").joinpath(f"player{suffix}").read_text("utf-8")
    _, *found = _PART.split(text)
    parts = zip(found[::2], found[1::2], strict=True)
    return "".join(code for names, code in parts if not names or needed & {*names.split()})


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
