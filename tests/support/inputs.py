"""Writing probes and recordings, and loading them as a user's command would."""

import pytest

from diffcut._common.errors import UsageError
from diffcut._probe.loading import load_probe


def write_probe(folder, keys="", *, top="", name="probe.py"):
    comment = "#" if name.endswith(".py") else "//"
    toml = f'/// script\n{top}\n[tool.diffcut]\npackage = "sdk"\n{keys}\n///'
    path = folder / name
    path.write_bytes("".join(f"{comment} {line}\n" for line in toml.split("\n")).encode())
    return path


def load_file(folder, name, data, keys=""):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return load_probe(write_probe(folder, keys), [folder / name]).streams


def refusal(function, *args, **kwargs):
    with pytest.raises(UsageError) as caught:
        function(*args, **kwargs)
    assert caught.value.hint
    return str(caught.value)


RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "no-final-newline": lambda text: text.removesuffix("\n").encode(),
}
