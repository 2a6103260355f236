"""Which builds a comparison measures, and the evidence that the candidate is the newer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from diffcut._builds import history
from diffcut._builds.ecosystem import BuildContext, Recipe
from diffcut._builds.environments import Environment
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.patch import Patch
from diffcut._builds.pulls import GITHUB, parse_pull
from diffcut._builds.sources import locate
from diffcut._builds.trees import Tree
from diffcut._commands.options import Options
from diffcut._common.errors import GuardError, UsageError
from diffcut._common.redact import redact
from diffcut._common.words import count
from diffcut._guard.current import Claim
from diffcut._guard.order import History, Isolation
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
    patch: Patch | None = None
    """Laid over the candidate, or a sweep's build."""
    isolation: Isolation | None = None
    """Present where the candidate is the baseline plus one change."""
    start: Start | None = None
    """Set where the baseline is a commit of the candidate's history."""
    history: History | None = None
    is_onto_release: bool = False
    release_lacks_start: bool = False
    """Whether the change was taken from a commit that the release does not contain."""
    recipes: Mapping[Side, Recipe] = field(default_factory=dict)
    environments: Mapping[Side, Environment] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def claims(self) -> dict[Side, Claim]:
        """What is known of each side by now."""
        claims = {}
        for side, origin in self.origins.items():
            claim = replace(origin.claim, source=origin)
            if self.patch and side == "candidate":
                claim = replace(claim, label=f"{claim.label} + {self.patch.name}", published=False)
            if recipe := self.recipes.get(side):
                hashes = [archive.sha256 for archive in (recipe.package, *recipe.siblings)]
                claim = replace(claim, version=recipe.package.version, source=hashes)
            if environment := self.environments.get(side):
                contents = environment.contents
                claim = replace(claim, files=contents.files, dependencies=contents.dependencies)
            claims[side] = claim
        return claims

    def gaps(self) -> tuple[str, ...]:
        """What a source tree was built without."""
        trees = (origin.tree for origin in self.origins.values() if isinstance(origin, Unbuilt))
        gaps = (gap for tree in trees for gap in tree.gaps)
        return tuple(f"{gap} The build succeeded without that." for gap in dict.fromkeys(gaps))

    def without_rebuilt_release(self) -> "Sides":
        """If the release's tag builds to the published files, the release can be the baseline."""
        built = self.environments
        if not self.is_onto_release:
            return self
        if built["baseline"].contents.files != built["release"].contents.files:
            remark = (
                "The release's tag does not build to the very files that were published. So the "
                "baseline is that build, and the published release stands in a third column."
            )
            return replace(self, remarks=(*self.remarks, remark))
        kept: dict[Side, Side] = {"baseline": "release", "candidate": "candidate"}
        return replace(
            self,
            origins={new: self.origins[old] for new, old in kept.items()},
            environments={new: built[old] for new, old in kept.items()},
        )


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


def sides_for(
    baseline: str,
    candidate: str,
    new: Origin,
    patch: Patch | None,
    options: Options,
    context: BuildContext,
) -> Sides:
    """`new` is what the source `candidate` has been found to be."""
    if baseline == MERGE_BASE:
        return _from_merge_base(new, options, context)
    if baseline == HEAD:
        return _from_head(new, context)
    old = new if candidate == baseline else locate(baseline, context, options.build_command)
    if options.onto_release:
        return _onto_release(old, new, options, context)
    if patch and old == new:
        return Sides({"baseline": old, "candidate": new}, patch, Isolation())
    new, found = with_history(new, old, options, context)
    return Sides({"baseline": old, "candidate": new}, patch, history=found)


def start_of(tree: Tree, baseline: str | None, options: Options) -> history.BranchPoint:
    """The commit from which the change in a tree starts."""
    if baseline == HEAD:
        return history.last_commit(tree)
    return history.find_branch_point(tree, options.base)


def with_history(
    new: Origin, old: Origin, options: Options, context: BuildContext
) -> tuple[Origin, History | None]:
    """What git says of `old` within `new`, which may become its pull request's merge."""
    if not isinstance(new, Unbuilt) or new.tree.commit is None:
        return new, None
    if isinstance(old, Published):
        released = history.find_release_commit(
            new.tree, old.release.version, options.release_tag, context
        )
    elif isinstance(old, Unbuilt) and old.tree.commit and not old.tree.edited:
        commit = new.tree.clone.commit(old.tree.commit)
        if commit is None:
            return new, None
        released = history.BaselineCommit(f"the baseline's commit {commit[:7]}", commit)
    else:
        return new, None
    tree, found = history.examine(new.tree, released, context)
    return new if tree is new.tree else Unbuilt.of(tree, new.command, context), found


def _from_merge_base(candidate: Origin, options: Options, context: BuildContext) -> Sides:
    branch = _as_branch(candidate, "--baseline merge-base")
    point = history.find_branch_point(branch.tree, options.base)
    start = branch.tree.at(point.commit, f"the merge base with {point.trunk}", context)
    evidence = f"{_change(branch, point)} on the merge base"
    sides = _beside_release(start, branch, Isolation(evidence, point.commits), context)
    return replace(sides, start="merge-base")


def _from_head(candidate: Origin, context: BuildContext) -> Sides:
    if not isinstance(candidate, Unbuilt):
        raise history.no_folder(candidate.claim.label)
    point = history.last_commit(candidate.tree)
    start = candidate.tree.at(point.commit, point.trunk, context)
    isolation = Isolation(f"uncommitted edits on {point.trunk}", point.commits)
    return replace(_beside_release(start, candidate, isolation, context), start="last-commit")


def _beside_release(
    start: Tree, branch: Unbuilt, isolation: Isolation, context: BuildContext
) -> Sides:
    with about(f"At {start.label}"):  # The change may be what adds the package.
        before = Unbuilt.of(start, branch.command, context)
    origins: dict[Side, Origin] = {"baseline": before, "candidate": branch}
    if latest := context.releases.latest:
        origins["release"] = Published(latest)
    return Sides(origins, isolation=isolation)


def _onto_release(
    release: Origin, candidate: Origin, options: Options, context: BuildContext
) -> Sides:
    """The tag is built too: only that shows whether it gives the published files."""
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
        isolation=Isolation(evidence, point.commits),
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
    return shown_path(source) if "://" not in source and source.startswith("/") else redact(source)
