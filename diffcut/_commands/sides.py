"""Which builds a comparison measures, and the evidence that the candidate is the newer."""

from collections.abc import Mapping
from dataclasses import dataclass

from diffcut._builds import history
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.pulls import GITHUB, parse_pull
from diffcut._builds.sources import locate
from diffcut._builds.trees import Tree
from diffcut._commands.options import Options
from diffcut._commands.targets import Target
from diffcut._common.errors import GuardError, UsageError
from diffcut._common.redact import redact
from diffcut._common.words import count
from diffcut._guard.current import Permit
from diffcut._guard.order import History, isolated
from diffcut._model.records import Start
from diffcut._model.verdicts import Side
from diffcut._system.files import shown_path
from diffcut._system.text_files import about

MERGE_BASE, HEAD = "merge-base", "HEAD"
FROM_HISTORY = (MERGE_BASE, HEAD)
"""The baselines that are commits of the candidate's."""


@dataclass(frozen=True)
class Sides:
    origins: Mapping[Side, Origin]
    isolation: Permit | None = None
    """Present where the candidate is the baseline plus one change."""
    start: Start | None = None
    """Set where the baseline is a commit of the candidate's history."""
    history: History | None = None
    is_onto_release: bool = False
    release_lacks_start: bool = False
    """Whether the change was taken from a commit that the release does not contain."""


def check_usage(baseline: str, candidate: str, options: Options) -> None:
    ways = {
        "--patch": options.patch,
        "--onto-release": options.onto_release,
        f"--baseline {baseline}": baseline in FROM_HISTORY,
    }
    chosen = [name for name, given in ways.items() if given]
    if candidate in FROM_HISTORY:
        raise UsageError(f"{candidate} can only be the baseline.", f"Write --baseline {candidate}.")
    if len(chosen) > 1:
        raise UsageError(f"{' and '.join(chosen)} each isolate a change.", "Give one of them.")
    if chosen and (options.baseline_with or options.candidate_with):
        raise UsageError(
            f"{chosen[0]} measures one change alone, and a pin for one side would be a second.",
            "Use --with, which pins both sides.",
        )


def sides_for(target: Target, baseline: str, candidate: str, new: Origin) -> Sides:
    """`new` is what the source `candidate` has been found to be."""
    options, context = target.options, target.context
    if baseline in FROM_HISTORY:
        return _from_history(target, baseline, new)
    old = new if candidate == baseline else locate(baseline, context, options.build_command)
    if options.onto_release:
        return _onto_release(target, old, new)
    if target.patch and old == new:
        return Sides({"baseline": old, "candidate": new}, isolated())
    new, found = with_history(target, new, old)
    return Sides({"baseline": old, "candidate": new}, history=found)


def start_of(tree: Tree, baseline: str | None, options: Options) -> history.BranchPoint:
    """The commit from which the change in a tree starts."""
    if baseline == HEAD:
        return history.last_commit(tree)
    return history.find_branch_point(tree, options.base)


def with_history(target: Target, new: Origin, old: Origin) -> tuple[Origin, History | None]:
    """What git says of `old` within `new`, which may become its pull request's merge."""
    if not isinstance(new, Unbuilt) or new.tree.commit is None:
        return new, None
    context, tag = target.context, target.options.release_tag
    if isinstance(old, Published):
        released = history.find_release_commit(new.tree, old.release.version, tag, context)
    elif isinstance(old, Unbuilt) and old.tree.commit and not old.tree.edited:
        commit = new.tree.clone.commit(old.tree.commit)
        if commit is None:
            return new, None
        released = history.BaselineCommit(f"the baseline's commit {commit[:7]}", commit)
    else:
        return new, None
    tree, found = history.examine(new.tree, released, context)
    return new if tree is new.tree else Unbuilt.of(tree, new.command, context), found


def _from_history(target: Target, baseline: str, candidate: Origin) -> Sides:
    """The baseline is a commit of the candidate's, and the latest release runs beside the two."""
    context, is_head = target.context, baseline == HEAD
    if not is_head:
        candidate = _as_branch(candidate, "--baseline merge-base")
    elif not isinstance(candidate, Unbuilt):
        raise history.no_folder(candidate.claim.label)
    point = start_of(candidate.tree, baseline, target.options)
    if is_head:
        label, how = point.trunk, f"uncommitted edits on {point.trunk}"
    else:
        label = f"the merge base with {point.trunk}"
        how = f"{_change(candidate, point)} on the merge base"
    start = candidate.tree.at(point.commit, label, context)
    with about(f"At {start.label}"):  # The change may be what adds the package.
        before = Unbuilt.of(start, candidate.command, context)
    origins: dict[Side, Origin] = {"baseline": before, "candidate": candidate}
    if latest := context.releases.latest:
        origins["release"] = Published(latest)
    return Sides(origins, isolated(how, point.commits), "last-commit" if is_head else "merge-base")


def _onto_release(target: Target, release: Origin, candidate: Origin) -> Sides:
    """The tag is built too: only that shows whether it gives the published files."""
    options, context = target.options, target.context
    branch = _as_branch(candidate, "--onto-release")
    if not isinstance(release, Published):
        raise UsageError("--onto-release needs a release as the baseline.", "Drop --baseline.")
    version = release.release.version
    released = history.find_release_commit(branch.tree, version, options.release_tag, context)
    if released is None:
        raise GuardError(
            f"Refused: the candidate's repository has no tag for {context.package} {version}.",
            "Fetch the tags, name the tag with --release-tag, or use --baseline merge-base.",
        )
    point = history.find_branch_point(branch.tree, options.base)
    picked = history.onto_release(branch.tree, point, released, context)
    tagged = branch.tree.at(released.commit, released.name, context)
    origins: dict[Side, Origin] = {
        "baseline": Unbuilt.of(tagged, branch.command, context),
        "candidate": Unbuilt.of(picked, branch.command, context),
        "release": release,
    }
    evidence = f"{_change(branch, point)} put onto {released.name}"
    return Sides(
        origins,
        isolation=isolated(evidence, point.commits),
        is_onto_release=True,
        release_lacks_start=not branch.tree.clone.contains(released.commit, point.commit),
    )


def _as_branch(origin: Origin, flag: str) -> Unbuilt:
    if not isinstance(origin, Unbuilt) or origin.tree.commit is None:
        raise UsageError(
            f"{flag} needs a candidate with git history.",
            "Give a pull request's URL, git+URL@REF, or a git checkout.",
        )
    return origin


def _change(branch: Unbuilt, point: history.BranchPoint) -> str:
    parts = [count(point.commits, "commit")] if point.commits else []
    return " and ".join(parts + (["uncommitted edits"] if branch.tree.edited else []))


def as_typed(source: str, origin: Origin) -> str:
    """A source for the command that reproduces a run: `latest` moves on, a version does not."""
    if isinstance(origin, Published):
        return origin.release.version
    pull = parse_pull(source)
    if pull and not pull.host and not pull.clone_url.startswith(f"https://{GITHUB}/"):
        source = f"{pull.clone_url.removesuffix('.git')}/pull/{pull.number}"
    return shown(source)


def shown(name: str) -> str:
    """A path or an address, fit to be published."""
    return shown_path(name) if "://" not in name and name.startswith("/") else redact(name)
