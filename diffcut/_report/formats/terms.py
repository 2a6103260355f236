"""What the page's words and signs mean, for a reader who has never met diffcut."""

from diffcut._model.observed import OBSERVED, Unclosed
from diffcut._model.records import Told

ABOUT = (
    "This report is from diffcut, which replays a streamed response through an SDK and stops it at "
    "many points. Each such replay is a cut."
)

WEAK = {
    "sign": "!",
    "meaning": "It is no defect, but a better SDK avoids it. An example is a loss that raises no "
    "error.",
}
NOT_COMPARED = {"sign": "·", "meaning": "The result holds no comparison for this cut."}
REPEATS = {
    "sign": "↳",
    "meaning": "The cut only repeats a failure of the whole stream, which is counted there.",
}

AFTER_THE_ANSWER = "The whole answer has arrived, so the call should succeed with no error."

TOLD: dict[Told, str] = {
    "raised": "The SDK raises an exception.",
    "announced": "An item or the returned value says so.",
    "implied": "The only sign is a returned value unlike the whole stream's.",
}

UNCLOSED: dict[Unclosed, str] = {
    "open": "left open",
    "collected": "closed only by garbage collection",
    "with-client": "closed only along with the whole client",
}

RELAYED = {True: "reached the caller", False: "did not reach the caller"}

_OBSERVED = {name: observable.label for name, observable in OBSERVED.items()}
FIELDS = {
    "error": _OBSERVED["error"],
    "reason": "Why",
    "flaw": "Worse than the other build",
    "flaky": "Repeats differ in",
    "relayed": "The server's error message",
    **{name: _OBSERVED[name] for name in ("content", "delivered", *_OBSERVED)},
    "connections": "Connections opened",
    "cpu_ms": "Processor time in ms",
    "pause_ms": "Longest wait before a request, in ms",
}
"""The fields of an outcome, in the order in which the page shows them."""

GLOSSARY = {
    "stream": "A response that arrives piece by piece. diffcut replays it from a local server.",
    "event": "One message of a stream.",
    "item": "One thing that the SDK hands to its caller. It need not be one event.",
    "probe": "A short script that calls the SDK as an application would, and notes what it gets.",
    "build": "One version of the SDK, installed on its own. Before is the older, after the newer.",
    "cut": "One run in which the stream stops at a chosen point, in a chosen way.",
    "ending": "The way in which the stream stops, such as a connection that drops.",
    "split": "A run in which the whole stream arrives, but in two reads.",
    "spelling": "Another legal way to write the same events, such as with CRLF line ends.",
    "control": "The run on the whole stream, as recorded. Cuts are judged against it.",
    "verdict": "The judgement of what one build did at one cut. A map's key explains each.",
    "defect": "A verdict that is a fault of the SDK.",
    "weak point": "Something that is no defect, but that a better SDK avoids.",
    "finding": "All the cuts that share one cause.",
    "flip": "In a search through releases, two of them between which the behaviour changes.",
}
