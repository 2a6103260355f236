"""Which registries to use and how to reach them: all that is taken from the user's settings."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from diffcut._common.errors import UsageError
from diffcut._common.redact import redact
from diffcut._system.files import expanded
from diffcut._system.http_client import RETRIES, Network, is_exempt, variable

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class RegistryAccess:
    registry: str | None
    """None stands for npm's default. No address here holds a login."""
    scopes: Mapping[str, str]
    logins: Mapping[str, str] = field(repr=False)
    """The value of `Authorization`, by its address as .npmrc writes that: `//host/path/`."""
    authorities: str | None
    """Certificates to trust in place of the usual ones."""
    strict_ssl: bool
    proxy: str | None = field(repr=False)
    no_proxy: str
    retries: int = RETRIES

    @property
    def registries(self) -> list[str]:
        return [url for url in (self.registry, *self.scopes.values()) if url]

    def registry_for(self, name: str) -> str | None:
        return self.scopes.get(name.partition("/")[0], self.registry)

    def login_for(self, url: str, registry: str) -> str | None:
        """The closest login above a URL, else its registry's if both are on one host."""
        address = _address(url)
        above = [key for key in self.logins if f"{address}/".startswith(key)]
        if above:
            return self.logins[max(above, key=len)]
        if url != registry and urlsplit(url)[:2] == urlsplit(registry)[:2]:
            return self.login_for(registry, registry)
        return None

    def proxy_for(self, url: str) -> str | None:
        """npm reads no ALL_PROXY."""
        if is_exempt(url, self.no_proxy or variable("no_proxy")):
            return None
        plain = variable("http_proxy") if url.startswith("http:") else ""
        return self.proxy or variable("https_proxy") or plain or None

    def network(self) -> Network:
        extra = os.environ.get("NODE_EXTRA_CA_CERTS", "")
        adds = not self.authorities and extra != os.environ.get("SSL_CERT_FILE")
        return Network(
            verifies=self.strict_ssl,
            authorities=self.authorities and f"{self.authorities}\n",
            extra_authorities=extra if adds and Path(extra).is_file() else None,
            proxy_for=self.proxy_for,
            retries=self.retries,
            settings="the proxy variables, and `proxy`, `ca` and `cafile` in your npm settings",
        )

    @property
    def secrets(self) -> tuple[str, ...]:
        logins = [login.split(" ", 1) for login in self.logins.values()]
        passwords = [_decode(it).partition(":")[2] for kind, it in logins if kind == "Basic"]
        return (*(secret for _, secret in logins), *passwords)


def parse_access(settings: Mapping[str, str], index_url: str | None) -> RegistryAccess:
    """`index_url` replaces every registry, the scoped ones too."""
    logins = _logins(settings)
    named = {"registry": index_url} if index_url else settings
    registries = {}
    for key, url in named.items():
        if url and re.fullmatch(r"(@[^:]+:)?registry", key):
            registry, login = _split_login(url, "--index-url" if index_url else key)
            registries[key.removesuffix("registry").rstrip(":")] = registry
            if login:
                logins[_address(registry)] = login
    return RegistryAccess(
        registry=registries.pop("", None),
        scopes=registries,
        logins=logins,
        authorities=_authorities(settings),
        strict_ssl=settings.get("strict-ssl") != "false",
        proxy=_given(settings, "https-proxy") or _given(settings, "proxy"),
        no_proxy=",".join(settings.get("noproxy", "").split()),
        retries=int(it) if (it := settings.get("fetch-retries", "")).isdecimal() else RETRIES,
    )


def _logins(settings: Mapping[str, str]) -> dict[str, str]:
    logins = {}
    for address in sorted({key.rpartition(":")[0] for key in settings if key.startswith("//")}):
        token, pair, name, password = (
            settings.get(f"{address}:{key}", "").strip()
            for key in ("_authToken", "_auth", "username", "_password")
        )
        if not pair and name and password:
            pair = _encode(f"{name}:{_decode(password)}")
        if not re.fullmatch(r"[ -~]*", token or pair):
            raise UsageError(
                f"The npm login for {address} holds characters that HTTP cannot send.",
                "Check it in your .npmrc, and any variable that it names.",
            )
        if token or pair:
            logins[address.rstrip("/") + "/"] = f"Bearer {token}" if token else f"Basic {pair}"
    return logins


def _split_login(url: str, origin: str) -> tuple[str, str | None]:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        # A login with a slash in it, or without a scheme before it, would escape `redact`.
        shown = redact(url).rpartition("@")[2]
        raise UsageError(
            f"The npm registry '{shown}' ({origin}) is not an HTTP address.",
            "Write it as https://HOST/PATH, and set any variable that it names.",
        )
    registry = f"{parts.scheme}:{_address(url).rstrip('/')}/"
    if parts.username is None:
        return registry, None
    return registry, "Basic " + _encode(unquote(f"{parts.username}:{parts.password or ''}"))


def _address(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"//{host.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}{parts.path}"


def _authorities(settings: Mapping[str, str]) -> str | None:
    file = _given(settings, "cafile")
    try:
        return expanded(file).read_text("ascii", "ignore") if file else _given(settings, "ca")
    except OSError as error:
        raise UsageError(
            f"Cannot read the certificates in {file}: {error.strerror}.",
            "Correct `cafile` in your npm settings.",
        ) from None


def _given(settings: Mapping[str, str], key: str) -> str | None:
    value = settings.get(key, "")
    return None if value in ("", "null", "false") else value


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _decode(text: str) -> str:
    try:
        return base64.b64decode(text + "==").decode(errors="replace")
    except ValueError:
        return ""
