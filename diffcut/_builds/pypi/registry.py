"""Asking the indexes for a package's files. An index that fails is never taken for an empty one."""

from pathlib import Path
from urllib.parse import quote, urlsplit

from diffcut._builds.pypi.access import CHECK_LOGIN, Index, Indexes
from diffcut._builds.pypi.pages import File, Link, files_of, parse_html, parse_json
from diffcut._model.errors import GuardError, UsageError
from diffcut._model.redact import redact

_HEADERS = {
    "Accept": (
        "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
        "text/html;q=0.1"
    ),
    "Cache-Control": "no-cache",
    "Pragma": "no-cache",
}
_CHECK_ADDRESS = "Check the index's address, which usually ends in /simple."


def list_files(name: str, indexes: Indexes) -> list[File]:
    files: list[File] = []
    known = False
    for index in indexes.ordered:
        path = index.path
        found = _from_disk(name, index, path) if path else _from_server(name, index, indexes)
        known = known or found is not None
        files += found or []
        if found and indexes.first_wins and not index.flat:
            break
    if not known:
        asked = ", ".join(redact(index.url) for index in indexes.ordered) or "no index is set up"
        raise UsageError(
            f"There is no package named {name} on the index ({asked}).",
            "Check the name, or give --index-url if the package is on another index.",
        )
    return files


def _from_server(name: str, index: Index, indexes: Indexes) -> list[File] | None:
    parts = urlsplit(index.url)
    own_page = parts._replace(path=f"{parts.path.rstrip('/')}/{name}/").geturl()
    url = index.url if index.flat else own_page
    try:
        with indexes.get(url, _HEADERS, GuardError) as response:
            body = response.read()
    except FileNotFoundError as url_shown:
        if index.flat:
            raise GuardError(
                f"{url_shown} answered with status 404.", "Check find-links."
            ) from None
        return None
    content_type = response.headers.get("Content-Type", "").lower()
    try:
        links = parse_json(body) if "json" in content_type else parse_html(response.text)
    except ValueError:
        raise _not_an_index(url) from None
    files = files_of(name, links, str(response.url))
    if index.flat:
        return files or None
    # A sign-in page or a proxy's notice may come with status 200.
    if not files and "json" not in content_type:
        is_blank = "html" in content_type and not links and b"<form" not in body.lower()
        if not is_blank or name not in response.text.lower():
            raise _not_an_index(url)
    return files


def _from_disk(name: str, index: Index, path: Path) -> list[File] | None:
    try:
        path.stat()
        if index.flat and path.is_dir():
            links = [Link(file.name, quote(file.name)) for file in sorted(path.iterdir())]
            return files_of(name, links, f"{path.as_uri()}/") or None
        page = path if index.flat else path / name / "index.html"
        if not page.exists():
            return None
        links = parse_html(page.read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise GuardError(
            f"Cannot read the index at {path}: {error.strerror}.", _CHECK_ADDRESS
        ) from None
    return files_of(name, links, page.as_uri()) or None


def _not_an_index(url: str) -> GuardError:
    return GuardError(
        f"{redact(url)} answered with something other than a list of the package's files.",
        f"{_CHECK_ADDRESS} {CHECK_LOGIN}",
    )
