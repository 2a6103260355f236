"""The records of the result file. Every report is made from these alone.

Saved files must open in every later release, so a field is never renamed or removed, and a new
one has a default.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from msgspec import Struct, field, structs

from diffcut._common.values import Json, ValuePath
from diffcut._model.endings import ENDINGS, Traits
from diffcut._model.observed import Count, Observed
from diffcut._model.place import Place
from diffcut._model.reasons import Reason
from diffcut._model.transport_traits import HTTP, TRANSPORT_TRAITS, TransportTraits
from diffcut._model.verdicts import DEFECTS, VERDICTS, Change, FlawKind, Severity, Side, Verdict

SCHEMA = 2
AS_RECORDED = "as-recorded"
OWN_FILE, PYPROJECT = "diffcut.toml", "pyproject.toml"
"""The two places of a project's settings."""

CutKind: TypeAlias = Literal["events", "bytes", "splits"]
EditKind: TypeAlias = Literal["variant", "edit", "answer"]
"""What real servers send, a mechanical edit of an event, or another answer to a request."""
if TYPE_CHECKING:
    Ending: TypeAlias = str
    TransportName: TypeAlias = str
else:  # So that a file with an unknown one is refused.
    Ending = Literal[tuple(ENDINGS)]
    TransportName = Literal[tuple(TRANSPORT_TRAITS)]
Order: TypeAlias = Literal["isolated", "contains-release", "newer-version", "unproven"]
Waiver: TypeAlias = Literal["allow-stale", "allow-unproven-order", "unpublished"]
Told: TypeAlias = Literal["raised", "announced", "implied"]
Start: TypeAlias = Literal["merge-base", "last-commit"]
Cost: TypeAlias = Literal["connections", "cpu_ms", "pause_ms"]
RunOutcome: TypeAlias = Literal[
    "regressed", "fixed", "changed", "no-change", "not-reached", "nothing-shipped"
]

SIDES: tuple[Side, ...] = get_args(Side)
CUT_KINDS: tuple[CutKind, ...] = get_args(CutKind)
_EDIT_KINDS: dict[str, EditKind] = {name: name for name in get_args(EditKind)}


def edit_kind(spelling: str) -> EditKind | None:
    """An edit's name, such as `variant:blank-line`, stands in the place of a spelling."""
    return _EDIT_KINDS.get(spelling.partition(":")[0])


class Flaw(Struct, frozen=True, omit_defaults=True):
    """How a build does worse than the other one at a cut, where its verdict does not say that."""

    kind: FlawKind
    path: ValuePath = ()
    """For a wrong value: a field of the outcome, and then the keys and indexes within it."""


class Contrast(Struct, frozen=True):
    """A part in which the builds differ, as a path into each one's outcome, or null if absent."""

    baseline: ValuePath | None
    candidate: ValuePath | None

    @property
    def field(self) -> str:
        return str(next(iter(self.candidate or self.baseline or ()), ""))


class Outcome(Observed, frozen=True, gc=False):
    """What one build did at one cut. Equal values are shared between outcomes: change none."""

    verdict: Verdict
    elapsed_ms: Count = 0
    reason: str | None = None
    """Why, where the fields above do not show it: the violation, the crash, the kill."""
    flaky: tuple[str, ...] = ()
    """The fields in which repeats disagreed."""
    verdicts: tuple[Verdict, ...] = ()
    """Every verdict that the repeats gave, if they gave more than one."""
    told: Told | None = None
    """How the caller of a `reported` cut learns of it."""
    weak: bool = False
    """Whether it is a weak point: no defect, but something that a better client avoids."""
    relayed: bool | None = None
    """Whether the message of an error event reached the caller, where that can be told."""
    connections: Count | None = None
    """This and `cpu_ms` vary by nature. Each is the least of the repeats."""
    cpu_ms: Count | None = None
    """Only where the sides clearly differ in it."""
    cause: Reason | None = None
    """What `reason` says, for programs, if the run crashed or was killed."""
    pause_ms: Count | None = None
    """The longest wait before a further request, where the sides clearly differ in it."""
    flaw: Flaw | None = None

    @property
    def is_defect(self) -> bool:
        """Whether every repeat showed a defect."""
        return DEFECTS.issuperset(self.verdicts or (self.verdict,))

    @property
    def why(self) -> Reason:
        return self.cause or Reason("other", self.reason or "")

    @property
    def was_killed(self) -> bool:
        """These verdicts have a reason only then."""
        return self.verdict in ("hung", "unjudged") and self.reason is not None

    @property
    def may_be_defect(self) -> bool:
        """Whether any repeat showed a defect."""
        return not DEFECTS.isdisjoint(self.verdicts or (self.verdict,))


def is_unmeasured(outcome: Outcome) -> bool:
    """Whether any repeat could not be run."""
    return "unmeasured" in (outcome.verdict, *outcome.verdicts)


def severities(outcome: Outcome) -> tuple[Severity, Severity]:
    """The mildest and the worst of an outcome's repeats."""
    found = [Severity.WEAK] if "weak" in outcome.flaky else []
    for verdict in outcome.verdicts or (outcome.verdict,):
        traits = VERDICTS[verdict]
        found.append(Severity.WEAK if traits.may_be_weak and outcome.weak else traits.severity)
    return min(found), max(found)


class CutPoint(Struct, frozen=True, gc=False):
    """One point of a plan."""

    stream: str
    spelling: str
    cuts: CutKind
    ending: Ending
    k: Count
    """How many events or bytes come before the cut, or under `abort` how many items."""
    of: Count
    """How many the whole stream has."""

    @property
    def id(self) -> str:
        """The name that `--only` takes."""
        return "/".join([*self.series, str(self.k)])

    @property
    def is_whole(self) -> bool:
        """Whether the client is given the whole stream."""
        return self.k == self.of or self.cuts == "splits"

    @property
    def is_complete(self) -> bool:
        """Whether it is the whole stream, in any spelling, sent at once and ended cleanly."""
        return self.k == self.of and self.traits.completes

    @property
    def is_control(self) -> bool:
        """Whether it is the whole stream, as recorded, ended cleanly."""
        return self.spelling == AS_RECORDED and self.is_complete

    @property
    def edit_kind(self) -> EditKind | None:
        return edit_kind(self.spelling)

    @property
    def has_edited_events(self) -> bool:
        return self.edit_kind in ("variant", "edit")

    @property
    def content_name(self) -> str:
        """Equal for the cuts whose whole streams say the same, and so should give one answer."""
        return f"{self.stream}/{self.spelling}" if self.has_edited_events else self.stream

    @property
    def plainness(self) -> tuple[int, bool, bool]:
        """The cut that is easiest to explain sorts first. An empty response is a special case."""
        parts = 0 if self.spelling == AS_RECORDED else self.spelling.count("+") + 1
        return parts, self.cuts != "events", self.k == 0

    @property
    def series(self) -> tuple[str, str, str, str]:
        """What it shares with the cuts that differ from it only in k."""
        return self.stream, self.spelling, self.cuts, self.ending

    @property
    def traits(self) -> Traits:
        return ENDINGS[self.ending]


class Row(CutPoint, frozen=True, gc=False, omit_defaults=True):
    """One cut, with what each build did there."""

    where: str | None = None
    """For a byte offset, where it lies: "event 3, inside a UTF-8 character"."""
    baseline: Outcome | None = None
    candidate: Outcome | None = None
    release: Outcome | None = None
    build: Outcome | None = None
    change: Change | None = None
    costs: tuple[Cost, ...] = ()
    """The costs in which baseline and candidate differ by more than chance."""
    place: Place | None = None
    """What `where` says, for programs."""
    contrasts: tuple[Contrast, ...] = ()
    """Differences that `change` may not tell of, such as in a request. Each held in all repeats."""

    @property
    def cut(self) -> CutPoint:
        return CutPoint(*structs.astuple(self)[: len(CutPoint.__struct_fields__)])

    def outcomes(self) -> Iterator[tuple[Side, Outcome]]:
        for side in SIDES:
            if (outcome := getattr(self, side)) is not None:
                yield side, outcome


class Package(Struct, frozen=True):
    ecosystem: str
    name: str
    latest: str
    """Empty for a package that the registry does not have."""
    line: str | None = None
    """The `--line` within which `latest` was looked up."""


class Build(Struct, frozen=True):
    """What one environment really held."""

    version: str
    published: bool = True
    """Whether this is the registry's own file for `version`, before any patch."""
    source: str | None = None
    """For any other build, a short name: a file, a folder, `URL@REF`, `OWNER/REPO#N`."""
    commit: str | None = None
    start: Start | None = None
    """Set for a baseline that is a commit of the candidate's own history."""
    dirty: bool = False
    """Whether a folder had edits beyond `commit`."""
    patch: str | None = None
    """The name of the patch file that was laid over it."""
    sha256: str | None = None
    """Of the archive that was installed."""
    contents: str = ""
    """A digest of every installed file, dependencies included."""
    dependencies: dict[str, str] = {}


class Guard(Struct, frozen=True):
    order: Order | None = None
    """None where one build was measured alone."""
    waivers: tuple[Waiver, ...] = ()
    evidence: str = ""
    """A phrase for the order, such as "higher version, 14 releases between"."""
    releases_between: Count | None = None
    commits: Count | None = None
    """Commits that the candidate has and the baseline lacks."""
    dependency: str | None = None
    """Where both sides are one release, the dependency to which the order applies."""


class Difference(Struct, frozen=True):
    """A dependency that is not the same on both sides. None means absent."""

    name: str
    baseline: str | None = None
    candidate: str | None = None


class Runtime(Struct, frozen=True):
    name: str = ""
    version: str = ""
    installer: str = ""
    platform: str = ""
    as_of: str | None = None


class ProbeInfo(Struct, frozen=True):
    name: str = ""
    sha256: str = ""
    timeout: float = 0
    terminal: list[Json] = []
    failure: list[Json] = []
    wire: bool = True
    description: str = ""
    text: str = ""
    """The probe's file, so that a reader can see what was measured."""
    transport: TransportName = HTTP.name
    imports: list[str] = []
    """The local folders that it may import, as its header names them."""

    @property
    def traits(self) -> TransportTraits:
        return TRANSPORT_TRAITS[self.transport]


class Exclusion(Struct, frozen=True):
    stream: str
    reason: str
    in_doubt: bool = False
    """Whether the cause may be a fault of the build under test or of the probe."""


class Refusal(Struct, frozen=True):
    """What one request gets in place of its usual answer."""

    when: tuple[tuple[str, str], ...]
    """As in a rule under a probe's `replies`."""
    skips: Count
    """How many such requests get their usual answer first."""
    status: Count
    content_type: str
    """If that is gRPC's, so is the status, and the body is the message that goes with it."""
    body: bytes


class EditInfo(Struct, frozen=True, omit_defaults=True):
    """How an edit departs from the recording."""

    words: str
    """They follow "when". Backticks set names off."""
    reason: str = ""
    """Why a server may send it, if that is known."""
    is_ignorable: bool = False
    """A client may hand on what it adds, or leave that out."""
    refusal: Refusal | None = None
    portions: tuple[Count, ...] = ()
    """After how many events each of the first responses ends. The next one goes on from there."""


class BodyInfo(Struct, frozen=True):
    size: Count
    sha256: str


class Sent(Struct, frozen=True):
    """One spelling or edit of one stream, as it goes on the wire."""

    stream: str
    spelling: str
    content_type: str = ""
    body: bytes = b""
    steps: tuple[Count, ...] = ()
    """The offset in `body` after each event. A cut at k events sends `body[:steps[k - 1]]`."""
    fails: bool = False
    """Whether the stream is meant to fail."""
    error_event: bytes = b""
    keep_alive: bytes = b""
    padding: tuple[Count, Count] | None = None
    """An offset in `body`, and the number of spaces that are sent there."""
    edit: EditInfo | None = None
    file: BodyInfo | None = None
    """Set for a plain body. If that is large, `body` is empty."""


class Answered(Struct, frozen=True, omit_defaults=True):
    """One response of a conversation, for which a client asked."""

    method: str
    path: str
    status: Count
    headers: dict[str, str] = {}
    body: bytes = b""
    stream: str | None = None
    """For a turn, the stream that is its body."""
    asked_twice: bool = False
    """Whether the request after that turn is an equal one even when nothing is cut."""


class Control(Struct, frozen=True, omit_defaults=True):
    """What each build made of one stream: whole, as recorded, ended cleanly."""

    stream: str
    baseline: Outcome | None = None
    candidate: Outcome | None = None
    release: Outcome | None = None
    build: Outcome | None = None


class PlanInfo(Struct, frozen=True):
    """How much of the plan this file holds."""

    size: Count = 0
    """Rows in the whole plan, over all shards."""
    digest: str = ""
    """Equal for runs of one plan with one probe on the same builds."""
    shard: tuple[Count, Count] | None = None
    only: str | None = None
    complete: bool = True
    """False if the run was interrupted."""
    sampled: bool = False
    untried: tuple[str, ...] = ()
    """What was asked for and could not be done, each with why."""
    untried_names: tuple[str, ...] = ()
    """The endings and spellings among that."""
    out_of_time: bool = False
    """Whether a search left cuts out because its budget was spent."""
    skipped: Count = 0
    """In a search, the cuts of the probe's own plan for which no time was left."""
    edits: dict[EditKind, Count] = {}
    """How many of each kind were tried. Only a few of those that show something have rows."""
    edits_failing: Count = 0
    """Those of the mechanical ones on which both builds fail."""


class Flip(Struct, frozen=True):
    """Two releases between which outcomes change. In its rows they are baseline and candidate."""

    before: str
    after: str
    rows: list[Row] = []
    dependencies: tuple[Difference, ...] = ()
    skipped: tuple[str, ...] = ()
    """Releases between the two that could not be measured: the flip may be in any of them."""


class Skipped(Struct, frozen=True):
    version: str
    reason: str


class Search(Struct, frozen=True):
    """The ground that a bisection covered."""

    releases: Count = 0
    measured: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()


class Missed(Struct, frozen=True, omit_defaults=True):
    """The changed lines of one file that no replay ran."""

    path: str
    lines: tuple[Count, ...]
    removed: bool = False
    """Whether the change removes them, so that they are numbered as on the baseline."""
    texts: tuple[str, ...] = ()
    """Of the first of those lines."""


class Untold(Struct, frozen=True):
    """A changed file of which it cannot be told which lines ran."""

    path: str
    reason: str


class Coverage(Struct, frozen=True):
    """Which of the lines that differ between the two builds ran during the replays."""

    changed: Count = 0
    ran: Count = 0
    missed: tuple[Missed, ...] = ()
    functions: tuple[str, ...] = ()
    """Those that hold the missed lines."""
    untold: tuple[Untold, ...] = ()
    on_import: Count = 0
    """Further changed lines, which run when their file is imported, and so do not count."""
    other_files: tuple[str, ...] = ()
    """Files that differ and hold nothing to run, such as documents and type declarations."""

    @property
    def is_unreached(self) -> bool:
        """Whether it is certain that no changed line ran."""
        return not self.ran and not self.untold


class Finding(Struct, frozen=True, omit_defaults=True):
    """All the rows that share one cause. It is computed from them, and never read from a file."""

    id: str
    change: Change | None
    title: str
    example: str
    """The id of its plainest row."""
    rows: tuple[str, ...]
    weak: bool = False
    consequences: tuple[str, ...] = ()
    """Shorter cuts of a whole stream that fails. They only repeat that failure."""
    side_effects: tuple[str, ...] = ()
    """Cuts that are no better and no worse, where the same thing has changed as at its own."""
    remaining: tuple[str, ...] = ()
    """For a fix, the cuts at which the candidate still has the same problem."""
    differs: bool = False
    """For a problem that both builds have, whether they behave differently at its cuts."""
    accepted: str | None = None
    """In a sweep, the project's reason for accepting it."""
    aspect: str = ""
    """For a change, what differs: mostly a field of the outcome."""


class ResultRecord(Struct, frozen=True, kw_only=True):
    """All that was measured with one probe.

    A comparison has `baseline` and `candidate`, and perhaps `release`. A sweep has `build`. A
    bisection has its two ends as `baseline` and `candidate`, the latest release as `release`
    unless that is the candidate, and `flips`.
    """

    schema: int = SCHEMA
    diffcut: str = ""
    created: str = ""
    command: str = ""
    package: Package
    probe: ProbeInfo = field(default_factory=ProbeInfo)
    runtime: Runtime = field(default_factory=Runtime)
    sandbox: tuple[str, ...] = ()
    """What confined the measured code, such as "landlock". Empty if nothing did."""
    baseline: Build | None = None
    candidate: Build | None = None
    release: Build | None = None
    build: Build | None = None
    guard: Guard = field(default_factory=Guard)
    cautions: tuple[str, ...] = ()
    """Sentences that a reader must see before the table."""
    remarks: tuple[str, ...] = ()
    """Sentences of lesser weight, such as how a recording was read."""
    dependencies: tuple[Difference, ...] = ()
    expect_fix: bool = False
    expect_same: bool = False
    project: str | None = None
    """In a sweep, the name of the project file, if there was one."""
    accept: dict[str, str] = {}
    """That file's accepted findings for this probe, each with its reason."""
    unseen: tuple[str, ...] = ()
    """Those of them that this run could have shown, and did not."""
    plan: PlanInfo = field(default_factory=PlanInfo)
    excluded: tuple[Exclusion, ...] = ()
    """The streams that were left out."""
    streams: tuple[Sent, ...] = ()
    conversation: tuple[Answered, ...] = ()
    controls: tuple[Control, ...] = ()
    search: Search | None = None
    flips: list[Flip] | None = None
    coverage: Coverage | None = None
    rows: list[Row] = []


def accept_table(project: str | None) -> str:
    """The heading under which a project file has its accepted findings."""
    return "[tool.diffcut.accept]" if project == PYPROJECT else "[accept]"


class Unfit(Struct, frozen=True):
    """A probe that `verify` chose, and that does not work with the baseline."""

    probe: str
    reason: str


class Unprobed(Struct, frozen=True):
    """The packages of a change that no probe loads, where its tests alone give the result."""

    packages: tuple[str, ...]
    command: str = ""
    """One that writes a probe for the first of them."""
