import sys
import textwrap

import pytest

from support import machine


@pytest.fixture(autouse=True)
def _on_linux():
    if sys.platform != "linux":
        pytest.skip("they are about Linux")


@pytest.fixture
def source(kit):
    """Writes a source tree of toy 3.0.0 whose build first runs that code."""

    def write(python="", javascript="", *, fault="sound", files=None):
        files = {**kit.files("3.0.0", fault), **(files or {})}
        if kit.is_python:
            folder = kit.support.write_project(kit.folder / "source", "toy", "3.0.0", files)
            backend = folder / "_backend.py"
            backend.write_text(f"{textwrap.dedent(python)}\n{backend.read_text()}")
            return folder
        files["build.mjs"] = textwrap.dedent(javascript)
        extra = {"scripts": {"build": "node build.mjs"}}
        return kit.support.write_project(kit.folder / "source", "toy", "3.0.0", files, extra=extra)

    return write


@pytest.fixture
def command(kit):
    """The words that run diffcut on a machine with those traits."""

    def words(traits, *arguments):
        return [sys.executable, "-P", machine.__file__, traits, *kit.argv(*arguments)[3:]]

    return words
