"""A build backend that needs nothing installed. `write_project` copies it into source trees.

It has two habits of setuptools, because both can mislead: it stages files in `build/lib` and never
empties that folder, and it derives a dynamic version from git tags as setuptools-scm does.
"""

import base64
import hashlib
import re
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

_NOT_SHIPPED = {
    "pyproject.toml",
    "PKG-INFO",
    "_backend.py",
    "uv.lock",
    "build",
    "dist",
    "packages",
    "tests",
    ".npmignore",
}


def write_wheel(folder, name, version, files, dependencies=(), requires=None, tag="py3-none-any"):
    """The same arguments always give the same bytes."""
    stem = f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}"
    extras = sorted({*re.findall(r"""extra == ['"]([\w-]+)""", " ".join(dependencies))})
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Python: {requires}"] if requires else []
    metadata += [f"Provides-Extra: {extra}" for extra in extras]
    metadata += [f"Requires-Dist: {dependency}" for dependency in dependencies]
    texts = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join(metadata) + "\n",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    members = {
        path: text.encode() if isinstance(text, str) else text for path, text in texts.items()
    }
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{path},sha256={_hash(data)},{len(data)}\n" for path, data in members.items()]
    members[record] = "".join([*rows, f"{record},,\n"]).encode()
    Path(folder).mkdir(parents=True, exist_ok=True)
    wheel = Path(folder, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in members.items():
            archive.writestr(zipfile.ZipInfo(path, (2020, 1, 1, 0, 0, 0)), data)
    return wheel


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    stage = Path("build/lib")
    for path in _files(Path()):
        hidden = any(part.startswith((".", "__pycache__")) for part in path.parts)
        if not hidden and path.parts[0] not in _NOT_SHIPPED:
            staged = stage / path.as_posix().removeprefix("src/")
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, staged)
    return write_wheel(
        wheel_directory,
        project["name"],
        project.get("version") or _version_from_tags(),
        {path.relative_to(stage).as_posix(): path.read_bytes() for path in _files(stage)},
        project.get("dependencies", ()),
        project.get("requires-python"),
    ).name


def _files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _hash(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def _git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.strip()


def _version_from_tags():
    described = re.search(r"(\d+\.\d+)\.(\d+)-(\d+)-g\w+$", _git("describe", "--tags", "--long"))
    if described:
        line, patch, distance = described.groups()
        return f"{line}.{patch}" if distance == "0" else f"{line}.{int(patch) + 1}.dev{distance}"
    if commits := _git("rev-list", "--count", "HEAD"):
        return f"0.0.1.dev{commits}"
    raise LookupError("unable to detect a version: this is not a git repository")
