"""The guard's second rule: the candidate is newer than the baseline, and not the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from diffcut._common.errors import GuardError
from diffcut._common.words import count
from diffcut._guard.current import Claim, Permit, Releases, Scheme
from diffcut._model.records import Guard

_NO_CHANGE = '"No change" would be a false result.'
_FETCH_TAGS = (
    "In a checkout, run git fetch --unshallow --tags. If the tag is spelled in an unusual "
    "way, give --release-tag."
)


class SameContentsError(GuardError):
    """There is nothing to compare. No waiver lifts this refusal. To `verify`, it is an answer."""

    @classmethod
    def of(cls, label: str) -> "SameContentsError":
        return cls(
            f"Refused: both sides would hold the same contents ({label}). {_NO_CHANGE}",
            "Name a candidate that has the change. For what the latest release changed, give "
            "--baseline previous --candidate latest. For one build alone, use diffcut sweep.",
        )


@dataclass(frozen=True)
class History:
    """What a candidate's git history says of the baseline's tag."""

    tag: str | None = None
    """None where the repository has no tag for the baseline."""
    contains: bool = False
    ahead: int = 0
    lacking: int | None = None
    """The baseline's commits that the candidate lacks. None where a shallow clone cannot say."""
    dirty: bool = False
    remark: str = ""

    @property
    def shortfall(self) -> str:
        """Why it does not show that the candidate contains the baseline."""
        if self.lacking:
            return f"lacks {count(self.lacking, 'commit')} of {self.tag}"
        if self.tag:
            return f"is a shallow clone, whose history does not reach {self.tag}"
        return "has no tag for that release in its repository"

    def advice_for_sweep(self) -> str:
        """How a checkout can show that it is no older than the latest release."""
        remedy = "Merge that release into it." if self.lacking else _FETCH_TAGS
        return f"The build {self.shortfall}. {remedy}"

    def advice(self, remedies: Sequence[str]) -> str:
        if self.lacking and remedies:
            return "Either of these measures the change alone:\n  " + "\n  ".join(remedies)
        return f"{_FETCH_TAGS} This needs no tag:\n  {remedies[-1]}" if remedies else _FETCH_TAGS


def isolated(how: str = "", commits: int | None = None) -> Permit:
    """For a candidate that was made from the baseline and one change."""
    evidence = ": ".join(filter(None, ["this change alone", how]))
    return Permit(Guard("isolated", evidence=evidence, commits=commits))


def by_history(history: History) -> Permit:
    """History that holds the tag outranks version numbers, which builds often get wrong."""
    if not (history.ahead or history.dirty):
        raise GuardError(
            f"Refused: the candidate is the very commit of {history.tag}. {_NO_CHANGE}",
            "Name the branch or the commit that has the change.",
        )
    extras = [count(history.ahead, "other commit")] if history.ahead else []
    extras += ["uncommitted edits"] if history.dirty else []
    evidence = f"contains {history.tag} and {' and '.join(extras)}"
    return Permit(Guard("contains-release", evidence=evidence, commits=history.ahead))


def by_version(
    releases: Releases,
    baseline: Claim,
    candidate: Claim,
    history: History | None,
    *,
    allow_unproven: bool,
    remedies: Sequence[str] = (),
) -> Permit:
    """For a candidate with no history that holds the baseline.

    `remedies` are the commands with --onto-release and with --baseline merge-base.
    """
    scheme, old, new = releases.scheme, str(baseline.version), str(candidate.version)
    cautions = (f"The candidate {history.shortfall}.",) if history and history.lacking else ()
    placeholders = [
        str(side.version)
        for side in (candidate, baseline)
        if not side.published and scheme.is_placeholder(str(side.version))
    ]
    step = 0 if placeholders else scheme.compare(new, old)
    if step > 0:
        between = len(releases.between(old, new))
        evidence = (
            f"higher version, {count(between, 'release') if between else 'no release'} between"
        )
        return Permit(Guard("newer-version", evidence=evidence, releases_between=between), cautions)

    also = f" It {history.shortfall}." if history else ""
    also += f" {history.remark}" if history and history.remark else ""
    hint = history.advice(remedies) if history else ""
    if step < 0:
        raise GuardError(
            f"Refused: the candidate, {new}, is older than the baseline, {old}.{also}",
            hint or "Swap the two sides, or name a newer candidate.",
        )
    why = (
        f"{placeholders[0]} is a placeholder version"
        if placeholders
        else f"its version, {new}, is not above the baseline's"
    )
    if not allow_unproven:
        hint = hint or "Give it as a git checkout with its tags, or as --patch on the release."
        raise GuardError(
            f"Refused: nothing shows that {candidate.label} is newer than {old}: {why}.{also}",
            f"{hint}\nTo measure anyway, give --allow-unproven-order.",
        )
    return Permit(Guard("unproven", ("allow-unproven-order",), why), cautions)


def by_dependency(
    scheme: Scheme,
    named: Sequence[str],
    baseline: Mapping[str, str],
    candidate: Mapping[str, str],
    *,
    allow_unproven: bool,
) -> Permit:
    """Both sides are one release, so the rule applies to the dependencies named for one side."""
    moves = {name: (baseline.get(name), candidate.get(name)) for name in named}
    moves = {name: pair for name, pair in moves.items() if pair[0] != pair[1]} or moves
    steps = {name: _step(scheme, *pair) for name, pair in moves.items()}
    words = {name: f"{name} {a or 'absent'} → {b or 'absent'}" for name, (a, b) in moves.items()}
    if older := [words[name] for name, step in steps.items() if step < 0]:
        raise GuardError(
            f"Refused: the candidate has the older dependency: {', '.join(older)}.",
            "Swap --baseline-with and --candidate-with.",
        )
    first, moved = next(iter(moves)), ", ".join(words.values())
    if all(steps.values()):
        return Permit(Guard("newer-version", evidence=f"higher version: {moved}", dependency=first))
    if not allow_unproven:
        raise GuardError(
            f"Refused: nothing shows that the candidate is newer: {moved}.",
            "Pin the dependency on both sides. To measure anyway, give --allow-unproven-order.",
        )
    return Permit(Guard("unproven", ("allow-unproven-order",), moved, dependency=first))


def _step(scheme: Scheme, old: str | None, new: str | None) -> int:
    def is_real(version: str) -> bool:
        return scheme.is_version(version) and not scheme.is_placeholder(version)

    return scheme.compare(new, old) if old and new and is_real(old) and is_real(new) else 0
