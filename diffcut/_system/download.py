"""Fetching a file that the user names by URL."""

from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from diffcut._model.errors import MeasureError, UsageError
from diffcut._model.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.files import file_digest

_SECONDS = 60


def download(url: str, cache: Cache) -> Path:
    """Fetch a URL afresh, since a preview's address may move on, and keep the file by digest."""
    import httpx2

    shown = redact(url)
    try:
        parts = urlsplit(url)
        with (
            cache.scratch() as scratch,
            httpx2.stream("GET", url, follow_redirects=True, timeout=_SECONDS) as response,
        ):
            if response.status_code != 200:
                raise UsageError(
                    f"{shown} answered with status {response.status_code}.",
                    "Check the URL, or download the file yourself and give its path.",
                )
            file = scratch / "download"
            with file.open("wb") as out:
                out.writelines(response.iter_bytes())
            expected = parts.fragment.removeprefix("sha256=")
            if expected != parts.fragment and expected.lower() != file_digest(file):
                raise MeasureError(
                    f"{shown} does not have the hash that the URL gives.",
                    "The file has changed. Check the URL and its #sha256= part.",
                )
            names = [PurePosixPath(unquote(path)).name for path in (parts.path, response.url.path)]
            usable = [name for name in names if name.endswith((".whl", ".gz", ".tgz", ".zip"))]
            return cache.keep(file, usable[0] if usable else "download.tgz")
    except (httpx2.InvalidURL, ValueError):
        raise UsageError(f"{shown} is not a valid URL.", "Check how it is spelled.") from None
    except httpx2.HTTPError as error:
        raise MeasureError(
            f"Cannot fetch {shown}: {redact(str(error)) or type(error).__name__}.",
            "Check the URL and your connection, then try again.",
        ) from None
