"""What a tree's git history says of a release, and the trees that isolate its change."""

from contextlib import suppress
from dataclasses import dataclass, replace

from diffcut._builds import clones
from diffcut._builds.clones import Clone
from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.trees import Tree, checked_out, fetch_files
from diffcut._common.errors import GuardError, MeasureError, UsageError
from diffcut._common.words import some
from diffcut._guard.order import History
from diffcut._guard.tags import release_tags
from diffcut._system import git, process
from diffcut._system.cache import remove

_FETCH_ALL = (
    "A shallow or single-branch clone lacks the history for this. In a workflow, give the checkout "
    "step `fetch-depth: 0`. Otherwise run:\n"
    "  git fetch --depth=2147483647 --tags origin '+refs/heads/*:refs/remotes/origin/*'"
)


class NoOwnChangeError(GuardError):
    """The tree is a commit of the branch that it is meant for."""


@dataclass(frozen=True)
class BaselineCommit:
    """The baseline's place in the candidate's repository."""

    name: str
    commit: str


@dataclass(frozen=True)
class BranchPoint:
    """Where a branch left the one that it is meant for."""

    commit: str
    commits: int
    """How many the branch has made since. A merge, such as CI's trial merge, adds no change."""
    trunk: str


def find_release_commit(
    tree: Tree, version: str, override: str | None, context: BuildContext
) -> BaselineCommit | None:
    """The tag of a release. In a monorepo, one with the right number may be another package's."""
    clone = tree.clone
    if override:
        name = override.replace("{version}", version)
        if (commit := clone.commit(name)) is None:
            raise UsageError(
                f"{tree.label} has no tag {name}.", "Check --release-tag against git tag --list."
            )
        if objection := _objection(tree.at(commit, name, context), version, context):
            raise GuardError(
                f"Refused: {name} is not the tag of {context.package} {version}: {objection}.",
                "Name the release's own tag, or use --baseline merge-base, which needs none.",
            )
        return BaselineCommit(name, commit)
    tags = clone.tags()
    project = context.ecosystem.find_project(tree.folder, context.package, tree.subdirectory)
    folder = project.folder.relative_to(project.root).parts
    for tag in release_tags(tags, context.package, folder, version):
        if commit := clone.commit(f"refs/tags/{tag.name}"):
            tagged = tree.at(commit, tag.name, context)
            objection = _objection(tagged, version, context, needs_version=tag.is_doubtful)
            remove(tagged.folder)
            if not objection:
                return BaselineCommit(tag.name, commit)
            context.say(
                f"The tag {tag.name} does not count for {context.package} {version}: {objection}."
            )
    return None


def _objection(
    tagged: Tree, version: str, context: BuildContext, *, needs_version: bool = False
) -> str | None:
    """Why a tree is not that of a release, if its files show that."""
    ecosystem, scheme = context.ecosystem, context.ecosystem.scheme
    for subdirectory in dict.fromkeys([tagged.subdirectory, None]):  # It may have moved since.
        with suppress(UsageError):
            project = ecosystem.find_project(tagged.folder, context.package, subdirectory)
            break
    else:
        tagged.require_files()
        return "its tree does not hold that package"
    stated = ecosystem.stated_version(project)
    if not stated or not scheme.is_version(stated) or scheme.is_placeholder(stated):
        tagged.require_files()
        return (
            "it may be another package's, and its tree states no version" if needs_version else None
        )
    return None if scheme.identical(stated, version) else f"its tree has the version {stated}"


def examine(
    tree: Tree, released: BaselineCommit | None, context: BuildContext
) -> tuple[Tree, History]:
    """A pull request whose head lacks the release is measured as merged, if that is up to date."""
    clone, commit = tree.clone, str(tree.commit)
    if released is None:
        return tree, History()
    remark = ""
    if tree.merge and not clone.contains(commit, released.commit):
        if not _merge_is_fresh(tree):
            remark = "Its merge ref lags behind its head, so that was not used."
        elif clone.contains(tree.merge, released.commit):
            tree = tree.at(tree.merge, f"{tree.label} (as merged, head {commit[:7]})", context)
            commit = str(tree.commit)
    contains = clone.contains(commit, released.commit)
    return tree, History(
        tag=released.name,
        contains=contains,
        ahead=clone.count(commit, released.commit),
        lacking=None if clone.is_shallow else clone.count(released.commit, commit),
        dirty=tree.edited is not None,
        remark=remark,
    )


def find_branch_point(tree: Tree, base: str | None) -> BranchPoint:
    clone, head = tree.clone, str(tree.commit)
    name, trunk = _trunk(tree, base)
    if not tree.is_folder and trunk != head and clone.contains(trunk, head):
        trunk = _before_merging(clone, head, trunk)
    commit = clone.ask("merge-base", trunk, head)
    if commit is None:
        raise GuardError(
            f"Refused: {tree.label} shares no history with {name}.",
            _FETCH_ALL if clone.is_shallow else "Name the branch that it starts from with --base.",
        )
    if commit == head and not tree.edited:
        raise NoOwnChangeError(
            f"Refused: {tree.label} has no change of its own beyond {name}.",
            "Name the branch or commit that it starts from with --base."
            + f" {_FETCH_ALL}" * clone.is_shallow,
        )
    return BranchPoint(commit, clone.count(head, commit, "--no-merges"), name)


def last_commit(tree: Tree) -> BranchPoint:
    """The point from which a folder's uncommitted edits start."""
    if not tree.is_folder:
        raise no_folder(tree.label)
    where = "the current folder" if tree.label == "." else tree.label
    if tree.commit is None:
        raise UsageError(
            f"--baseline HEAD needs a last commit, and no git commit holds {where}.",
            "Commit it as it was before your edit, or name another baseline, such as latest.",
        )
    if not tree.edited:
        raise NoOwnChangeError(
            f"Refused: {where} has no uncommitted edits, so it is the same as HEAD.",
            "For what the last commit changed, give --baseline merge-base --base HEAD~1.",
        )
    return BranchPoint(tree.commit, 0, "the last commit")


def no_folder(label: str) -> UsageError:
    return UsageError(
        f"--baseline HEAD is for a folder with uncommitted edits, and {label} is no folder.",
        "Give a git checkout as the candidate. For a branch, use --baseline merge-base.",
    )


def changed_files(tree: Tree, start: BranchPoint) -> list[str]:
    fetch_files(tree.clone, start.commit, only=())  # A partial clone may lack even their names.
    ends = start.commit, str(tree.edited or tree.commit)
    return tree.clone.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *ends).split(
        "\0"
    )[:-1]


def onto_release(
    tree: Tree, start: BranchPoint, released: BaselineCommit, context: BuildContext
) -> Tree:
    """The branch's whole change as one commit on the release's tag."""
    picked = tree.at(released.commit, released.name, context)
    clone, files = picked.clone, f"{tree.edited or tree.commit}^{{tree}}"
    change = tree.clone.git("commit-tree", files, "-p", start.commit, "-m", "The change")
    picked.require_files()
    why_missing = fetch_files(clone, start.commit)[1]
    if (finished := git.run(clone.folder, "cherry-pick", "--no-commit", change)).status:
        conflicts = clone.git("diff", "--name-only", "--diff-filter=U").splitlines()
        if not conflicts:
            raise why_missing or MeasureError(
                f"Git cannot put the change in {tree.label} onto {released.name}:\n"
                + process.tail(finished.stderr),
                "Use --baseline merge-base in place of --onto-release.",
            )
        raise MeasureError(
            f"The change in {tree.label} does not apply to {released.name}: "
            f"it conflicts in {some(conflicts)}.",
            "Use --baseline merge-base in place of --onto-release.",
        )
    if clone.ask("diff", "--cached", "--quiet") is not None:
        raise MeasureError(
            f"The change in {tree.label} changes nothing in {released.name}, which has it already.",
            "To see its effect, use --baseline merge-base in place of --onto-release.",
        )
    files = clone.git("write-tree", "--missing-ok")
    commit = clone.git("commit-tree", files, "-p", released.commit, "-m", "The change")
    made = checked_out(clone, commit, tree.label, tree.subdirectory)
    return replace(made, commit=tree.commit, edited=tree.edited, optional=tree.optional)


def _merge_is_fresh(tree: Tree) -> bool:
    return tree.clone.commit(f"{tree.merge}^2") == tree.commit


def _trunk(tree: Tree, base: str | None) -> tuple[str, str]:
    """The branch that the change is meant for, by name and commit."""
    clone, is_folder = tree.clone, tree.is_folder
    if base:
        if commit := clone.commit(base) or clone.commit(f"origin/{base}"):
            return base, commit
        hint = f"Check --base. {_FETCH_ALL}" if is_folder else "Check --base."
        raise UsageError(f"{tree.label} has no branch or commit {base}.", hint)
    target = clone.commit(f"{tree.merge}^1") if tree.merge else None
    if target and _merge_is_fresh(tree):
        return "its base branch", target
    for ref in git.TRUNKS if is_folder else (clones.HEAD,):
        commit = clone.commit(ref)
        # A stale merge ref still tells whether the default branch is the base.
        if commit and (target is None or clone.contains(commit, target)):
            name = ref.split("/", 2)[2]
            return "the default branch" if name.endswith("HEAD") else name, commit
    raise UsageError(
        f"Cannot tell which branch {tree.label} is meant for.",
        "Name it with --base BRANCH." + f" {_FETCH_ALL}" * is_folder,
    )


def _before_merging(clone: Clone, head: str, trunk: str) -> str:
    """For a branch that has been merged: the trunk as it was just before."""
    for commit in clone.git("rev-list", "--first-parent", trunk, f"^{head}").split():
        parent = clone.commit(f"{commit}^1")
        if parent and not clone.contains(parent, head):
            return parent
    return trunk
