"""Results to render, built by hand."""

from msgspec.structs import replace

from diffcut._judge.results import Result
from diffcut._model.observed import Raised
from diffcut._model.records import (
    AS_RECORDED,
    Build,
    Control,
    Guard,
    Outcome,
    Package,
    ProbeInfo,
    Row,
    Runtime,
    Sent,
)
from diffcut._results.earlier_files import place_of

INTACT = Outcome("intact", settled="done", content="Hello world", requests=1, elapsed_ms=5)
SILENT = replace(INTACT, verdict="silent", content="Hello")
HUNG = Outcome(
    "hung", error=Raised("SdkError", "timed out", "REQUEST_TIMEOUT"), requests=1, elapsed_ms=403
)
REPORTED = Outcome(
    "reported", error=Raised("SdkError", "closed", "CONNECTION_CLOSED"), requests=1, elapsed_ms=9
)
UNMEASURED = Outcome("unmeasured", reason="the probe never asked for the stream")
UNSTEADY = replace(INTACT, verdicts=("intact", "silent"), flaky=("content",))

SIDES_OF = {
    "regressed": (REPORTED, HUNG),
    "fixed": (HUNG, REPORTED),
    "still-broken": (HUNG, HUNG),
    "changed": (REPORTED, replace(REPORTED, error=Raised("OtherError"))),
    "unchanged": (INTACT, INTACT),
    "flaky": (INTACT, UNSTEADY),
    "unmeasured": (INTACT, UNMEASURED),
}

HOSTILE = (
    "a|b\nc`d``e \\| <script>document.title='x'</script></details><img src=x onerror=alert(1)> "
    "@octocat #123 o/r#1 GH-7 :tada: $x$ ![i](http://i.invalid/i) www.w.invalid <!-- x --> "
    "\x1b[31m\x1b]0;t\x07\u202e **b** ~~s~~ &amp;"
)


def row(k, of=4, *, stream="call", spelling=AS_RECORDED, cuts="events", ending="clean", **fields):
    place = place_of(fields.get("where"))
    return Row(stream, spelling, cuts, ending, k, of, place=place, **fields)


def changed(change, k, of=4, **fields):
    """A row with a typical pair of outcomes for that change."""
    before, after = SIDES_OF[change]
    return row(k, of, **{"baseline": before, "candidate": after, "change": change, **fields})


def comparison(rows=(), **fields):
    usual = {
        "baseline": Build("2.5.0"),
        "candidate": Build("2.6.0"),
        "guard": Guard("newer-version", evidence="higher version"),
    }
    return _result(rows, ("baseline", "candidate"), usual | fields)


def sweep(rows=(), **fields):
    return _result(rows, ("build",), {"build": Build("2.6.0")} | fields)


def sent(*frames, stream="call", spelling=AS_RECORDED):
    encoded = [frame.encode() for frame in frames]
    steps = tuple(len(b"".join(encoded[: k + 1])) for k in range(len(encoded)))
    return Sent(stream, spelling, "text/event-stream", b"".join(encoded), steps)


def patch_that_fixes():
    """A patch on the latest release turns four timeouts into prompt errors."""
    before, after = {"onRequestStreamEnd": False}, {"onRequestStreamEnd": True}
    rows = [
        changed(
            "fixed",
            k,
            baseline=replace(HUNG, notes=before, elapsed_ms=402 + k),
            candidate=replace(REPORTED, notes=after, elapsed_ms=(4, 14, 6, 5)[k]),
        )
        for k in range(4)
    ]
    whole = {"baseline": replace(INTACT, notes=before), "candidate": replace(INTACT, notes=after)}
    return comparison(
        [*rows, changed("changed", 4, **whole)],
        baseline=Build("2.6.0"),
        candidate=Build("2.6.0", patch="fix.patch"),
        guard=Guard("isolated", evidence="this change alone"),
        streams=(sent(": hi\n\n", 'data: {"é":1}\n\n', 'data: {"result"', ":{}}\n\n"),),
    )


def in_view(report):
    """The part of a Markdown report that a reader sees without opening anything."""
    return report.partition("<details>")[0]


def _result(rows, sides, fields):
    streams = dict.fromkeys(each.stream for each in rows)
    usual = {
        "package": Package("npm", "example-sdk", "2.6.0"),
        "probe": ProbeInfo("example", timeout=0.4),
        "runtime": Runtime("node", "22.1.0", "npm", "linux-x86_64"),
        "command": "diffcut compare example --candidate latest",
        "controls": tuple(Control(name, **dict.fromkeys(sides, INTACT)) for name in streams),
    }
    return Result(rows=list(rows), **usual | fields)
