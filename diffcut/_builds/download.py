"""Fetching a file that the user names by URL."""

from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from diffcut._model.errors import MeasureError, UsageError
from diffcut._model.redact import redact
from diffcut._system import http
from diffcut._system.cache import Cache
from diffcut._system.files import file_digest

_SECONDS = 60


def download(url: str, cache: Cache) -> Path:
    """Fetch a URL afresh, since a preview's address may move on, and keep the file by digest."""
    shown = redact(url)
    with cache.scratch() as scratch:
        file = scratch / "download"
        try:
            parts = urlsplit(url)
            _ = parts.port  # It is checked only when it is read.
            network = http.Network(silent_seconds=_SECONDS)
            with http.get(url, network, {}) as response, file.open("wb") as out:
                out.writelines(response.iter_bytes())
        except ValueError:
            raise UsageError(f"{shown} is not a valid URL.", "Check how it is spelled.") from None
        except http.RequestError as error:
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
        names = [PurePosixPath(unquote(path)).name for path in (parts.path, response.url.path)]
        usable = [name for name in names if name.endswith((".whl", ".gz", ".tgz", ".zip"))]
        return cache.keep(file, usable[0] if usable else "download.tgz")
