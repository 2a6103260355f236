"""Which parts of a text are credentials: values under a telling name, and well-known shapes.

The text may be code, a log or a model's answer. Every pattern here takes linear time.
"""

import re
import string
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from diffcut._secrets.masks import is_mask

SHORTEST, LONGEST = 6, 8192


class Name(IntEnum):
    """What a name says about its value."""

    ORDINARY = 0
    DOUBTFUL = 1
    """Such as `token`, which may also be a word of a model's answer."""
    SECRET = 2
    PASSWORD = 3


_NAMES = {
    Name.ORDINARY: r"(?:page|next|continuation|cursor|sync|resum[a-z]+|progress|cancel[a-z]*"
    r"|pagination|delta|skip|idempotency|eos|bos|pad|unk|stop|cache|public|partition|sort|primary"
    r"|routing|object|websocket)_?(?:token|key)",
    Name.PASSWORD: r"[a-z]*pass(?:word|wd|phrase)",
    Name.SECRET: r"[a-z]*secrets?|[a-z]*api_?keys?|authorization|jsessionid|phpsessid"
    r"|(?:secret|access|private|subscription|account|license|master|signing|auth)_?key(?:_?id)?"
    r"|(?:access|refresh|id|o?auth|api|session|bearer|security|bot|private)_?token",
    Name.DOUBTFUL: r"token|key|pwd|pass|auth|bearer|credentials?|cookie|jwt|sig"
    r"|(?:amz|goog)_signature|client_assertion|code_verifier",
}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
# The end of a name, in lower case, and what may stand between it and its value.
_NAME_END = re.compile(
    r"""(key(?:s|_?id)?|token|secrets?|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|bearer
        |credentials?|cookie|jwt|sig(?:nature)?|sess(?:ion)?id|assertion|verifier)
    (?: ["']?\]?(?::\ ?str)?\ {0,9}(?P<sign>=>|[:=]|===?(?=\ ?["']))
            (?:\s{0,40}(?:\{\s{0,40}"value":|\[|secretstr\()\s{0,40}(?=["'])|[ \t]{0,9})
      | (?P<pair>["'],\s{0,40}(?:"value":\ ?)?(?=["']))
      | (?P<space>\ )
      | "\r\n\r\n | >(?=[^<>\s]{1,256}</)
    )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""[bfr]?(?P<quote>["'`])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.){0,8192}+)(?P=quote)
    | (?P<bare>(?:(?i:bearer|basic|token)\ )?[^\s"'`\\&;,<>(){}\[\]\0]++)(?P<call>[(\[{])?""",
    re.VERBOSE,
)
_SCHEME = re.compile(r"(?:bearer|basic|token|key|api-?key) ", re.IGNORECASE)
_COOKIE = re.compile(r"(?:^|; ?)[\w.-]++=([^;]*)")

# Each is a prefix that names the issuer, and then the secret. Clients read the prefix, so it stays.
_SHAPES = {
    r"sk-(?:ant-[a-z]{3,5}\d\d-|proj-|svcacct-|admin-|or-v1-)?": r"[\w-]{16,}+",
    r"[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-": r"[\w-]{16,}+",
    r"gsk_|lsv2_[ps][tk]_": r"\w{16,}+",
    r"hf_|npm_|r8_|ek_|sk_|xai-|pplx-|csk-|tvly-": r"[A-Za-z0-9]{24,}+",
    r"xox[abeprs]-|xapp-|GOCSPX-|nvapi-|ya29\.|pypi-(?=AgE)|1//0|bot\d{5,12}:": r"[\w-]{16,}+",
    r"AIza": r"[\w-]{30,40}+(?![\w+-])",
    r"A[KS]IA": r"[A-Z0-9]{16}(?![\w+])",
    r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/": r"\w{16,}+",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----": r"[A-Za-z0-9+/=\s]{40,}+",
}
_PREFIX = re.compile("|".join(_SHAPES))
_SHAPE = re.compile("|".join(f"(?:{start})({rest})" for start, rest in _SHAPES.items()), re.ASCII)
# A client may read the claims of a JSON Web Token. Without its signature it opens nothing.
_SIGNATURE = re.compile(r"\.eyJ[\w-]++\.([\w-]{6,}+)", re.ASCII)
_LOGIN = re.compile(r"""://(?:[^\s/:@"'\\]*+:([^\s/@"'\\]++)|([\w-]{16,}+))@""")

_DUMMY_WORDS = re.compile(
    r"dummy|test(?:ing)?|fake|mock|example|sample|placeholder|change(?:me)?|me|my|your|here|x+|sk"
    r"|api|key|apikey|token|secret|password|access|refresh|not?|needed|required|optional|unused|a"
    r"|real|none|null|empty|undefined|invalid|missing|string|anything|whatever|ollama|lm|studio"
    r"|redacted|filtered|hidden|masked|bearer|is|ant|proj|default|enabled|disabled"
)
# Templates, paths, addresses, versions, and the names of variables.
_NO_VALUE = re.compile(
    r"[<\[{(]|\$(?:[{(]|[A-Z_][A-Z_\d]*$|[a-z_]+$)|%[(s]|.*\{[a-zA-Z_{][\w.]{0,40}[}(\[]"
    r"|[~.]*/[a-z_.-]+(?:/|$)|\w+://|(?:npm|file|workspace|env):|[~^<>=v]*\d+\.\d+(?:\.|$)"
    r"|[A-Z_]*_(?:KEY|TOKEN|SECRET|PASSWORD)$"
)
_ATTRIBUTE = re.compile(r"[a-zA-Z_$]+(?:[?!]?\.[a-zA-Z_]+\d{0,2})+")
_PLAIN = re.compile(r"[\w.~+/=%-]+", re.ASCII)


def find(text: str) -> Iterator[range]:
    """Where the credentials are. Two may overlap."""
    for span in (*_named(text), *_shaped(text)):
        if is_possible(value := without_prefix(text[span.start : span.stop])):
            yield span[-len(value) :][:LONGEST]


def without_prefix(value: str) -> str:
    prefix = _PREFIX.match(value)
    return value[prefix.end() :] if prefix and len(value) - prefix.end() >= SHORTEST else value


def is_possible(value: str) -> bool:
    """Whether it is more than a dummy, a template, a path or a mask."""
    if len(value) < SHORTEST or is_mask(value) or _NO_VALUE.match(value[:200]):
        return False
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]+", value[:200])
    return not all(_DUMMY_WORDS.fullmatch(word.lower()) for word in words)


def is_distinct(value: str) -> bool:
    """Whether it can be replaced everywhere, as it is unlikely to be a word or a number too."""
    return " " not in value.strip()[:40] and (len(value) >= 12 or is_mixed(value))


def is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def is_opaque(value: str) -> bool:
    """Whether it is a credential under a doubtful name."""
    is_long = len(value) >= 20 and bool(re.search(r"[a-zA-Z][-_][a-zA-Z]", value))
    return bool(_PLAIN.fullmatch(value)) and (is_long or (len(value) >= 12 and is_mixed(value)))


def is_random(value: str) -> bool:
    """Whether it has a long run of letters and digits, which the name of a model has not."""
    runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    return any(is_mixed(run) and sum(map(str.isdigit, run)) >= 2 for run in runs)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Name:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    kinds = (kind for kind, end in _NAMES.items() if re.search(rf"(?:^|_)(?:{end})$", words))
    kind = next(kinds, Name.ORDINARY)
    return Name.SECRET if kind and name.isupper() and name.endswith("_TOKEN") else kind


def _shaped(text: str) -> Iterator[range]:
    for match in _SHAPE.finditer(text):
        secret = match[match.lastindex or 0]
        is_inside_a_word = match.start() and text[match.start() - 1] in _NAME_CHARACTERS
        if not is_inside_a_word and re.search(r"[A-Z\d]", secret):
            yield range(match.end() - len(secret), match.end())
    for pattern in (_SIGNATURE, _LOGIN):
        yield from (range(*match.span(match.lastindex or 0)) for match in pattern.finditer(text))


def _named(text: str) -> Iterator[range]:
    lower, at = text.replace("İ", "I").lower(), 0  # That letter alone would change the length.
    while end := _NAME_END.search(lower, at):
        at = end.end()
        before = text[max(end.start() - 48, 0) : end.start()]
        lead = before.rstrip(_NAME_CHARACTERS)
        name = before[len(lead) :] + text[end.start() : end.end(1)]
        if end["space"] and not (name.startswith("--") or end[1] == "bearer"):
            continue
        # In data, a `key` is mostly that of a table or of a file.
        is_data = end["sign"] != "=" and not (name.isupper() or "-" in name)
        kind = kind_of(name)
        if not kind or (kind is Name.DOUBTFUL and end[1] == "key" and is_data):
            continue
        if not (match := _VALUE.match(text, at)):
            continue
        start, stop = match.span("quoted" if match["quote"] else "bare")
        at = stop if stop - start > 128 else at  # A short value is searched for other names.
        scheme = _SCHEME.match(text, start, stop)
        start = scheme.end() if scheme else start
        value = text[start:stop]
        if end[1] == "cookie" and (cookies := [*_COOKIE.finditer(value)]):
            spans = (each.span(1) for each in cookies if is_opaque(each[1]))
            yield from (range(start + first, start + last) for first, last in spans)
            continue
        if not match["quote"]:
            value = value.rstrip(".:")
            is_assigned = end["sign"] == "=" and not lower[end.end(1) : end.end()].count(" ")
            is_form = lead[-1:] in "?&;" or text[stop : stop + 1] == "&" or name.isupper()
            is_literal = (is_assigned and is_form) or "-" in name or not end["sign"] or bool(scheme)
            is_a_name = "=" in value and kind_of(value.partition("=")[0][-48:])
            if is_a_name or match["call"] or _ATTRIBUTE.fullmatch(value):
                continue
            if not is_literal and _may_be_code(value, kind):
                continue
        # A list of names looks like a name and its value.
        is_doubtful = kind is Name.DOUBTFUL or (end["pair"] and not scheme)
        if is_opaque(value) if is_doubtful else (kind is Name.PASSWORD or " " not in value):
            is_listed = end["pair"] and not is_mixed(value) and value.isidentifier()
            yield from [range(start, start + len(value))] * (not is_listed)


def _may_be_code(value: str, kind: Name) -> bool:
    """For a value with no quotes, as in `api_key=key2`."""
    digits = sum(map(str.isdigit, value))
    has_hyphens = re.fullmatch(r"\w+(?:-\w+){2,}", value)
    return not (has_hyphens or is_random(value) or digits >= (1 if kind is Name.PASSWORD else 4))
