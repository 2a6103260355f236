"""The ecosystems by name. Each is imported only when a run needs it."""

from importlib import import_module

from diffcut._builds.ecosystem import Ecosystem, Settings
from diffcut._common.errors import UsageError

_CLASSES = {"pypi": "PyPI", "npm": "Npm"}


def open_ecosystem(name: str, settings: Settings) -> Ecosystem:
    module = import_module(f"diffcut._builds.{name}.ecosystem")
    ecosystem: Ecosystem = getattr(module, _CLASSES[name])(settings)
    return ecosystem


def split_package(text: str) -> tuple[str, str]:
    """`pypi:NAME` or `npm:NAME`, as the ecosystem and the name."""
    ecosystem, _, name = text.partition(":")
    if ecosystem.lower() not in _CLASSES or not name:
        forms = " or ".join(f"{known}:{name or 'NAME'}" for known in _CLASSES)
        raise UsageError(f"'{text}' does not name a registry and a package.", f"Write {forms}.")
    return ecosystem.lower(), name
