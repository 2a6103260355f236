"""Reading a SOURCE as the user wrote it."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote, urlsplit

from diffcut._builds import folders, trees
from diffcut._builds.ecosystem import BuildContext, TreeContext
from diffcut._builds.origins import Origin, Packed, Published, Unbuilt
from diffcut._builds.pulls import parse_pull
from diffcut._builds.trees import Tree
from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._system import http_client
from diffcut._system.files import expanded, file_digest, shown_path

if TYPE_CHECKING:
    import httpx2

_FORMS = (
    "A source is latest, previous, a version, the path or URL of an archive, a folder, "
    "git+URL@REF, or a pull request's URL. For a branch of this checkout, write git+.@BRANCH."
)


def locate(source: str, context: BuildContext, build_command: str | None) -> Origin:
    """Find a source, and fetch it if it is remote. None of its code runs."""
    if source in ("latest", "previous") or context.ecosystem.scheme.is_version(source):
        return Published(context.releases.named(source))
    if tree := find_tree(source, context):
        if tree.is_folder and _split_subdirectory(source)[1] is None:
            tree = _at_package_below(tree, context)
        return Unbuilt.of(tree, build_command, context)
    if source.startswith(("http://", "https://")):
        context.say(f"Fetching {redact(source)}")
        return _archive(download(source, context), redact(source), context)
    if (path := _path(_split_subdirectory(source)[0])).is_file():
        return _archive(context.cache.keep(path), path.name, context)
    raise unknown_source(source)


def unknown_source(source: str) -> UsageError:
    return UsageError(f"There is no version, file or folder '{redact(source)}'.", _FORMS)


def find_tree(source: str, context: TreeContext) -> Tree | None:
    """A private copy of a branch, a pull request or a folder. None for any other source."""
    place, subdirectory = _split_subdirectory(source)
    if place.startswith("git+"):
        url, ref = _split_ref(place.removeprefix("git+"))
        return trees.from_url(url, ref, subdirectory, context)
    if pull := parse_pull(place):
        return trees.from_pull(pull, subdirectory, context)
    if place not in ("", "latest", "previous") and (path := _path(place)).is_dir():
        tree = folders.from_folder(path, shown_path(path), subdirectory, context)
        return replace(tree, is_folder=True)
    return None


def _at_package_below(tree: Tree, context: BuildContext) -> Tree:
    """A folder such as a monorepo's `packages` is no package, but may hold the one wanted."""
    if tree.subdirectory is None:
        return tree
    below = context.ecosystem.all_projects(tree.folder / tree.subdirectory)
    found = [each.folder for each in below if each.name == context.package]
    if len(found) != 1:
        return tree
    return replace(tree, subdirectory=found[0].relative_to(tree.folder).as_posix())


def _path(place: str) -> Path:
    path = Path(unquote(urlsplit(place).path) if place.startswith("file://") else place)
    return expanded(path) if place.startswith("~/") else path


def _archive(path: Path, label: str, context: BuildContext) -> Origin:
    archive = context.ecosystem.read_archive(path)
    if archive.name != context.package:
        raise UsageError(
            f"{label} holds {archive.name}, but the probe measures {context.package}.",
            "To vary a dependency, use --baseline-with and --candidate-with.",
        )
    # A file may call itself the latest release. Only the registry's own bytes are that.
    latest = context.releases.latest
    if latest and context.ecosystem.scheme.identical(archive.version, latest.version):
        needs = {label: archive.requires} if archive.requires else {}
        theirs = Published(latest).pack(context.ecosystem.interpreter(needs), context)[0]
        if theirs.sha256 == archive.sha256:
            return Published(latest)
    return Packed(archive, label)


def _split_subdirectory(source: str) -> tuple[str, str | None]:
    place, mark, fragment = source.rpartition("#")
    values = parse_qs(fragment) if mark else {}
    if "subdirectory" not in values and "egg" not in values:
        return source, None
    subdirectory = values.get("subdirectory", [""])[0].strip("/")
    if ".." in subdirectory.split("/"):
        raise UsageError(
            f"The subdirectory {subdirectory} leads out of the source.", "Give a path inside it."
        )
    return place, subdirectory or None


def _split_ref(text: str) -> tuple[str, str | None]:
    """The ref follows the first `@` of the path: a login has one too, and so may a tag."""
    scheme, mark, rest = text.partition("://")
    start = len(scheme + mark) + max(rest.find("/"), 0) if mark else text.find(":") + 1
    path, _, ref = text[start:].partition("@")
    url = text[:start] + path
    # Git runs elsewhere, so a relative path must be made absolute.
    return str(Path(url).resolve()) if url and Path(url).is_dir() else url, ref or None


def download(url: str, context: BuildContext) -> Path:
    """Fetch a URL afresh, since a preview's address may move on, and keep the file by digest."""
    shown, cache = redact(url), context.cache
    with cache.scratch() as scratch:
        file = scratch / "download"

        def save(response: "httpx2.Response") -> str:
            with file.open("wb") as out:
                out.writelines(response.iter_bytes())
            return response.url.path

        try:
            parts = urlsplit(url)
            _ = parts.port  # It is checked only when it is read.
            # A preview's server is behind the same proxy and certificates as the registry.
            network = context.ecosystem.network(url)
            final = http_client.get(url, network, {}, save)
        except ValueError:
            raise UsageError(f"{shown} is not a valid URL.", "Check how it is spelled.") from None
        except http_client.RequestError as error:
            raise (UsageError if error.status else MeasureError)(
                f"Cannot fetch {shown}: {error}.",
                "Check the URL and your connection, or download the file and give its path.",
            ) from None
        expected = parts.fragment.removeprefix("sha256=")
        if expected != parts.fragment and expected.lower() != file_digest(file):
            raise MeasureError(
                f"{shown} does not have the hash that the URL gives.",
                "The file has changed. Check the URL and its #sha256= part.",
            )
        names = [PurePosixPath(unquote(path)).name for path in (parts.path, final)]
        usable = [name for name in names if name.endswith((".whl", ".gz", ".tgz", ".zip"))]
        return cache.keep(file, usable[0] if usable else "download.tgz")
