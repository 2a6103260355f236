"""The edits of edits.toml, as patches to the published files."""

import functools
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from uv import find_uv_bin

import diffcut

_FOLDER = tempfile.TemporaryDirectory()
FROZEN = {"as_of": "2026-12-30", "allow_stale": True}
EDITS = {
    f"{name}/{edit}": {**sdk, **details}
    for name, sdk in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
    for edit, details in sdk["edits"].items()
}


@functools.cache
def _published(package, version):
    """The folder at which a patch's paths start. None of the package's code runs."""
    ecosystem, _, name = package.partition(":")
    folder = Path(tempfile.mkdtemp(dir=_FOLDER.name))
    if ecosystem == "pypi":
        options = ["--no-deps", "--only-binary", ":all:", "--python", sys.executable]
        argv = [find_uv_bin(), "pip", "install", "-q", *options, "--target", folder]
        subprocess.run([*argv, f"{name}=={version}"], check=True)
        return folder
    argv = ["npm", "pack", "--silent", f"{name}@{version}"]
    packed = subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True)
    with tarfile.open(folder / packed.stdout.strip()) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    return folder / "package"


def patch_of(edit):
    file = edit["file"]
    old = new = (_published(edit["package"], edit["version"]) / file).read_text("utf-8")
    for before, after in edit["swap"]:
        assert before in new, before
        new = new.replace(before, after, 1)
    folder = Path(tempfile.mkdtemp(dir=_FOLDER.name))
    for side, text in (("a", old), ("b", new)):
        (folder / side / file).parent.mkdir(parents=True)
        (folder / side / file).write_text(text, "utf-8")
    argv = ["git", "diff", "--no-index", "--no-prefix", "a", "b"]
    (path := folder / "edit.patch").write_bytes(
        subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE).stdout
    )
    return path


def verify(edit, **options):
    patch, probes = patch_of(edit), edit["probes"]
    return diffcut.verify(edit["version"], probes=probes, patch=patch, **FROZEN | options)


def first_line(result):
    return diffcut.render(result, "markdown").partition("\n")[0]
