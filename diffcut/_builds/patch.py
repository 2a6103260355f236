"""`--patch`: a change laid over the installed files of a release."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds import diffs, git
from diffcut._builds.ecosystem import Installed
from diffcut._model.errors import MeasureError, UsageError
from diffcut._system import process
from diffcut._system.cache import remove


@dataclass(frozen=True)
class Patch:
    name: str
    sections: tuple[diffs.Section, ...]

    @classmethod
    def read(cls, path: Path) -> "Patch":
        try:
            data = path.read_bytes()
        except OSError as error:
            raise UsageError(
                f"Cannot read the patch {path}: {error.strerror}.", "Check the path."
            ) from None
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>`
            data = data.decode("utf-16", errors="replace").encode()
        data = data.removeprefix(codecs.BOM_UTF8)
        # A header that ends in CRLF means that the whole patch was converted, not its target.
        if any(line[:4] == b"+++ " and line.endswith(b"\r") for line in data.split(b"\n")):
            data = data.replace(b"\r\n", b"\n")
        return cls(path.name, tuple(diffs.parse(data, path.name)))

    def apply(self, package: Installed, scratch: Path) -> diffs.Fitted:
        fitted = diffs.fit(self.sections, frozenset(package.files), self.name)
        files = [package.root / path for path in fitted.sections]
        before = [_contents(file) for file in files]
        for file, (path, section) in zip(files, fitted.sections.items(), strict=True):
            if section.creates and not section.hunks:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
            else:
                self._apply_one(section.at(path), package, scratch / "section.patch")
            remove(file.parent / "__pycache__")  # Bytecode is checked by size and second alone.
        if before == [_contents(file) for file in files]:
            raise MeasureError(
                f"{self.name} changes nothing in {package.name} {package.version}.",
                "Check that it is the right patch.",
            )
        return fitted

    def _apply_one(self, text: bytes, package: Installed, file: Path) -> None:
        file.write_bytes(text)
        # Inside someone's repository, git would skip these paths and report success.
        outside = {"GIT_CEILING_DIRECTORIES": str(package.root.parent)}
        finished = git.run(package.root, "apply", "--whitespace=nowarn", str(file), extra=outside)
        if finished.status:
            raise MeasureError(
                f"{self.name} does not apply to {package.name} {package.version}:\n"
                f"{process.tail(finished.stderr)}",
                "The release may have the change already. If not, make the patch against it.",
            )


def _contents(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None
