"""What the page's words and signs mean, for a reader who has never met diffcut."""

from typing import NamedTuple

from diffcut._model.records import Told, Unclosed, Verdict


class Term(NamedTuple):
    sign: str
    meaning: str
    expected: str = ""
    """For a fault, what a sound SDK does in its place."""


ABOUT = (
    "This report is from diffcut, which replays a streamed response through an SDK and stops it at "
    "many points. Each such replay is a cut."
)

# A defect's sign is a capital letter, so that no one has to tell colours apart.
VERDICTS: dict[Verdict, Term] = {
    "intact": Term("✓", "The caller gets the complete answer."),
    "reported": Term(
        "i", "The caller is informed of the failure, as it should be if the answer is cut short."
    ),
    "unjudged": Term("–", "There is nothing to hold this run against."),
    "unmeasured": Term("?", "The cut could not be run, so nothing is known of it."),
    "silent": Term(
        "S",
        "The call ends as if all were well, but its content is not the whole stream's.",
        "The SDK should raise an error, or show in another way that the answer is incomplete.",
    ),
    "swallowed": Term(
        "W",
        "The server sends an error, and the caller is not told.",
        "The SDK should raise the server's error, or hand it on.",
    ),
    "leaked": Term(
        "L",
        "The SDK gives up on the stream, and leaves its connection open or its process running.",
        "The SDK should close the connection, or end the process.",
    ),
    "unsaved": Term(
        "U",
        "What is saved is not what the caller was shown.",
        "The SDK should save the content that it has shown.",
    ),
    "altered": Term(
        "A",
        "The caller gets items that are not the first ones of the whole stream.",
        "The SDK should deliver the start of what the whole stream gives, in the same order.",
    ),
    "broken": Term(
        "B",
        "The whole stream arrives, yet the call fails or gives a wrong result.",
        "The SDK should give the stream's usual result, with no error.",
    ),
    "violated": Term(
        "V",
        "A check in the probe, the script that calls the SDK, fails.",
        "The probe's check should hold.",
    ),
    "hung": Term(
        "H",
        "The call keeps waiting until it times out or has to be killed.",
        "The call should end promptly.",
    ),
    "crashed": Term(
        "C",
        "The process dies, or the SDK's own code fails.",
        "The call should end with a result, or with an error that the SDK means to raise.",
    ),
}

WEAK = Term(
    "!",
    "It is no defect, but a better SDK avoids it. An example is a loss that raises no error.",
)

CHANGES: dict[str, Term] = {
    "regressed": Term("▼", "The newer build does worse."),
    "fixed": Term("▲", "The newer build does better, and has no defect."),
    "still-broken": Term("✕", "Both builds have a defect."),
    "changed": Term("≠", "The builds differ, and neither counts as better."),
    "flaky": Term("~", "Repeats of the cut on one build disagree."),
    "unmeasured": Term("?", "One of the builds could not be run, so they were not compared."),
    "not compared": Term("·", "The result holds no comparison for this cut."),
    "unchanged": Term("", "Both builds do the same."),
}

REPEATS = Term(
    "↳",
    "The cut only repeats a failure of the whole stream, which is counted there.",
)

AFTER_THE_ANSWER = "The whole answer has arrived, so the call should succeed with no error."

TOLD: dict[Told, str] = {
    "raised": "The SDK raises an exception.",
    "announced": "An item or the returned value says so.",
    "implied": "The only sign is a returned value unlike the whole stream's.",
}

UNCLOSED: dict[Unclosed, str] = {
    "open": "left open",
    "collected": "closed only by garbage collection",
}

RELAYED = {True: "reached the caller", False: "did not reach the caller"}

FIELDS = {
    "error": "Exception",
    "reason": "Why",
    "flaky": "Repeats differ in",
    "relayed": "The server's error message",
    "content": "Content shown to the caller",
    "delivered": "Items that the SDK delivered",
    "settled": "Value that the probe returned",
    "saved": "Content saved",
    "notes": "Values that the probe noted",
    "requests": "Requests for the stream",
    "unclosed": "The stream was",
    "connections": "Connections opened",
    "cpu_ms": "Processor time in ms",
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
