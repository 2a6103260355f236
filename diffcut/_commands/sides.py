"""Which builds a comparison measures, and the evidence that the candidate is the newer."""

from dataclasses import dataclass
from pathlib import Path

from diffcut._builds import history
from diffcut._builds.context import BuildContext
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.patch import Patch
from diffcut._builds.sources import locate
from diffcut._commands.options import Options
from diffcut._guard import order
from diffcut._guard.current import Claim, Permit
from diffcut._guard.order import History
from diffcut._model.errors import GuardError, UsageError
from diffcut._model.result import Side
from diffcut._model.words import count

MERGE_BASE = "merge-base"


@dataclass(frozen=True)
class Sides:
    origins: dict[Side, Origin]
    patch: Patch | None = None
    """Laid over the candidate."""
    isolation: Permit | None = None
    """Present where the candidate is the baseline plus one change."""
    history: History | None = None

    def claim(self, side: Side) -> Claim:
        claim = self.origins[side].claim
        if self.patch and side in ("candidate", "build"):
            return Claim(f"{claim.label} + {self.patch.name}", claim.version)
        return claim


def check_usage(baseline: str, candidate: str, options: Options) -> None:
    ways = {
        "--patch": options.patch,
        "--onto-release": options.onto_release,
        "--baseline merge-base": baseline == MERGE_BASE,
    }
    chosen = [name for name, given in ways.items() if given]
    if candidate == MERGE_BASE:
        raise UsageError("merge-base can only be the baseline.", "Write --baseline merge-base.")
    if len(chosen) > 1:
        raise UsageError(f"{' and '.join(chosen)} each isolate a change.", "Give one of them.")
    if chosen and (options.baseline_with or options.candidate_with):
        raise UsageError(
            f"{chosen[0]} measures one change alone, and a pin for one side would be a second.",
            "Use --with, which pins both sides.",
        )


def read_patch(options: Options) -> Patch | None:
    return Patch.read(Path(options.patch)) if options.patch else None


def line_up(
    baseline: str, candidate: str, patch: Patch | None, options: Options, context: BuildContext
) -> Sides:
    if baseline == MERGE_BASE:
        return _from_merge_base(locate(candidate, context, options.build_command), options, context)
    old = locate(baseline, context, options.build_command)
    new = old if candidate == baseline else locate(candidate, context, options.build_command)
    if options.onto_release:
        return _onto_release(old, new, options, context)
    if patch and old == new:
        return Sides({"baseline": old, "candidate": new}, patch, order.isolated())
    new, found = with_history(new, old, options, context)
    return Sides({"baseline": old, "candidate": new}, patch, history=found)


def with_history(
    new: Origin, old: Origin, options: Options, context: BuildContext
) -> tuple[Origin, History | None]:
    """What git says of `old` within `new`, which may become its pull request's merge."""
    if not isinstance(new, Unbuilt) or new.tree.commit is None:
        return new, None
    if isinstance(old, Published):
        anchor = history.find_release_commit(
            new.tree, old.release.version, options.release_tag, context
        )
    elif isinstance(old, Unbuilt) and old.tree.commit and not old.tree.edited:
        commit = new.tree.clone.commit(old.tree.commit)
        if commit is None:
            return new, None
        anchor = history.BaselineCommit(f"the baseline's commit {commit[:7]}", commit)
    else:
        return new, None
    tree, found = history.examine(new.tree, anchor, context)
    return new if tree is new.tree else Unbuilt.of(tree, new.command, context), found


def _from_merge_base(candidate: Origin, options: Options, context: BuildContext) -> Sides:
    branch = _as_branch(candidate, "--baseline merge-base")
    fork = history.find_branch_point(branch.tree, options.base, is_folder=branch.is_folder)
    start = branch.tree.at(fork.commit, f"the merge base with {fork.trunk}", context)
    origins: dict[Side, Origin] = {
        "baseline": Unbuilt.of(start, branch.command, context),
        "candidate": branch,
        "release": Published(context.releases.latest),
    }
    evidence = f"{_change(branch, fork)} on the merge base"
    return Sides(origins, isolation=order.isolated(evidence, fork.commits))


def _onto_release(
    release: Origin, candidate: Origin, options: Options, context: BuildContext
) -> Sides:
    """The tag is built too: only that shows whether it gives the published files."""
    branch = _as_branch(candidate, "--onto-release")
    if not isinstance(release, Published):
        raise UsageError("--onto-release needs a release as the baseline.", "Drop --baseline.")
    version = release.release.version
    anchor = history.find_release_commit(branch.tree, version, options.release_tag, context)
    if anchor is None:
        raise GuardError(
            f"Refused: {branch.tree.label} has no tag for {context.package} {version}.",
            "Fetch the tags, name the tag with --release-tag, or use --baseline merge-base.",
        )
    fork = history.find_branch_point(branch.tree, options.base, is_folder=branch.is_folder)
    picked = history.onto_release(branch.tree, fork, anchor, context)
    tagged = branch.tree.at(anchor.commit, anchor.name, context)
    origins: dict[Side, Origin] = {
        "baseline": Unbuilt.of(tagged, branch.command, context),
        "candidate": Unbuilt.of(picked, branch.command, context),
        "release": release,
    }
    evidence = f"{_change(branch, fork)} put onto {anchor.name}"
    return Sides(origins, isolation=order.isolated(evidence, fork.commits))


def _as_branch(origin: Origin, flag: str) -> Unbuilt:
    if not isinstance(origin, Unbuilt) or origin.tree.commit is None:
        raise UsageError(
            f"{flag} needs a candidate with git history.",
            "Give a pull request's URL, git+URL@REF, or a git checkout.",
        )
    return origin


def _change(branch: Unbuilt, fork: history.BranchPoint) -> str:
    parts = [count(fork.commits, "commit")] if fork.commits else []
    return " and ".join(parts + (["uncommitted edits"] if branch.tree.edited else []))
