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
    """What a name says about its value. The higher it is, the less the value has to show."""

    HARMLESS = 0
    UNKNOWN = 1
    KEY = 2
    """Such as `STATE_KEY`, which is as often the key of a table."""
    TOKEN = 3
    """Such as `token`, which may also be a word of a model's answer."""
    SECRET = 4
    PASSWORD = 5


# How a name ends, in snake case. The first row that fits counts.
_NAMES = {
    Name.HARMLESS: r"(?:page|next|continuation|cursor|sync|resum[a-z]+|progress|cancel[a-z]*"
    r"|pagination|delta|skip|idempotency|eos|bos|pad|unk|stop|cache|public|partition|sort|primary"
    r"|routing|object|websocket)_?(?:token|key)",
    Name.PASSWORD: r"[a-z]*pass(?:word|wd|phrase)",
    Name.SECRET: r"[a-z]*secrets?|[a-z]*api_?keys?|authorization|jsessionid|phpsessid"
    r"|(?:secret|access|private|subscription|account|license|master|signing|auth)_?key(?:_?id)?"
    r"|(?:access|refresh|id|o?auth|api|session|bearer|security|bot|private)_?token",
    Name.TOKEN: r"[a-z]*token|pwd|pass|auth|bearer|credentials?|cookie|jwt|sig"
    r"|(?:amz|goog)_signature|client_assertion|code_verifier",
    Name.KEY: r"[a-z]*key",
}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
# In lower case. To search for the end of a name is much quicker than to read every name.
_NAME_END = re.compile(
    r"""(key(?:s|_?id)?|token|secrets?|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|bearer
        |credentials?|cookie|jwt|sig(?:nature)?|sess(?:ion)?id|assertion|verifier)
    (?: ["']?\]?(?::\ ?str)?\ {0,9}(?P<sign>=>|[:=]|===?(?=\ ?["']))  # name: value, name = value
            (?:\s{0,40}(?:\{\s{0,40}"value":|\[|secretstr\()\s{0,40}(?=["'])|[ \t]{0,9})
      | (?P<pair>["'],\s{0,40}(?:"value":\ ?)?(?=["']))               # "name", "value"
      | (?P<space>\ )                                                 # --name value
      | "\r\n\r\n                                                     # a part of a form
      | >(?=[^<>\s]{1,256}</)                                         # <name>value</name>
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
# Every choice begins with a plain character, which makes the search much quicker.
_SHAPES = {
    r"sk-(?:ant-[a-z]{3,5}\d\d-|proj-|svcacct-|admin-|or-v1-)?": r"[\w-]{16,}+",
    r"sk_(?:live|test)_|rk_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-": r"[\w-]{16,}+",
    r"gsk_|lsv2_[ps][tk]_": r"\w{16,}+",
    r"hf_|npm_|r8_|ek_|sk_|xai-|pplx-|csk-|tvly-": r"[A-Za-z0-9]{24,}+",
    r"xox[abeprs]-|xapp-|GOCSPX-|nvapi-|ya29\.|pypi-(?=AgE)|1//0|bot\d{5,12}:": r"[\w-]{16,}+",
    r"AIza": r"[\w-]{30,40}+(?![\w+-])",
    r"A[KS]IA": r"[A-Z0-9]{16}(?![\w+])",
    r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/": r"\w{16,}+",
    # A client may read the claims of a JSON Web Token. Without its signature it opens nothing.
    r"eyJ(?<![\w-]eyJ)[\w-]++\.eyJ[\w-]++\.": r"[\w-]{6,}+",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----": r"[A-Za-z0-9+/=\s]{40,}+",
}
_PREFIX = re.compile("|".join(_SHAPES))
_SHAPE = re.compile("|".join(f"(?:{start})({rest})" for start, rest in _SHAPES.items()), re.ASCII)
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
    r"|[~.]*/[A-Z]?[a-z_.-]+\d?(?:/|$)|[\w+]+://|(?:npm|file|workspace|env):"
    r"|[~^<>=v]*\d+\.\d+(?:\.|$)|[A-Z_]*_(?:KEY|TOKEN|SECRET|PASSWORD)$"
)
_ATTRIBUTE = re.compile(r"[a-zA-Z_$]+(?:[?!]?\.[a-zA-Z_]+\d{0,2})+")
_PLAIN = re.compile(r"[\w.~+/=%-]+", re.ASCII)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]+")


def find(text: str) -> Iterator[range]:
    """Where the credentials are. Two may overlap."""
    for span in (*_named(text), *_shaped(text)):
        if is_possible(value := without_prefix(text[span.start : span.stop])):
            yield span[-len(value) :][:LONGEST]


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Name:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name[-48:]).lower()
    kinds = (kind for kind, end in _NAMES.items() if re.search(rf"(?:^|_)(?:{end})$", words))
    kind = next(kinds, Name.UNKNOWN)
    is_variable = name.isupper() and name.endswith("_TOKEN")
    return Name.SECRET if kind is Name.TOKEN and is_variable else kind


def fits(kind: Name, value: str) -> bool:
    """Whether the value is a credential under such a name."""
    if kind >= Name.SECRET:
        return kind is Name.PASSWORD or " " not in value
    if kind < Name.KEY or len(value) < 12 or not _PLAIN.fullmatch(value):
        return False
    if kind is Name.KEY:
        return is_random(value) or (is_mixed(value) and _digits(value) >= 4)
    has_words = len(value) >= 20 and bool(re.search(r"[a-zA-Z][-_][a-zA-Z]", value))
    return has_words or is_mixed(value) or is_random(value)


def without_prefix(value: str) -> str:
    prefix = _PREFIX.match(value)
    return value[prefix.end() :] if prefix and len(value) - prefix.end() >= SHORTEST else value


def is_possible(value: str) -> bool:
    """Whether it is more than a dummy, a template, a path or a mask."""
    if len(value) < SHORTEST or is_mask(value) or _NO_VALUE.match(value[:200]):
        return False
    return not all(_DUMMY_WORDS.fullmatch(word.lower()) for word in _WORDS.findall(value[:200]))


def is_distinct(value: str) -> bool:
    """Whether it can be replaced everywhere, as it is unlikely to be a word or a number too."""
    return " " not in value.strip()[:40] and (len(value) >= 12 or is_mixed(value))


def is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def is_random(value: str) -> bool:
    """Whether it has a long run of letters and digits that are no words, unlike a model's name."""
    return any(
        (is_mixed(run) and _digits(run) >= 2) or len(_WORDS.findall(run)) * 3 > len(run)
        for run in re.findall(r"[A-Za-z0-9]{12,}", value)
    )


def _digits(value: str) -> int:
    return sum(map(str.isdigit, value))


def _shaped(text: str) -> Iterator[range]:
    at = 0
    while prefix := _PREFIX.search(text, at):
        start, at = prefix.span()
        is_inside_a_word = start and text[start - 1] in _NAME_CHARACTERS
        if not is_inside_a_word and (match := _SHAPE.match(text, start)):
            start, at = match.span(match.lastindex or 0)
            if re.search(r"[A-Z\d]", text[start:at]):
                yield range(start, at)
    yield from (range(*match.span(match.lastindex or 0)) for match in _LOGIN.finditer(text))


def _named(text: str) -> Iterator[range]:
    lower, at = text.replace("İ", "I").lower(), 0  # That letter alone would change the length.
    while end := _NAME_END.search(lower, at):
        at = end.end()
        before = text[max(end.start() - 48, 0) : end.start()]
        lead = before.rstrip(_NAME_CHARACTERS)
        name = before[len(lead) :] + text[end.start() : end.end(1)]
        kind = _kind_in_place(name, end)
        if kind < Name.KEY or not (match := _VALUE.match(text, at)):
            continue
        start, stop = match.span("quoted" if match["quote"] else "bare")
        at = stop if stop - start > 128 else at  # A short value is searched for other names.
        if scheme := _SCHEME.match(text, start, stop):
            start = scheme.end()
        value = text[start:stop] if match["quote"] else text[start:stop].rstrip(".:")
        if end[1] == "cookie" and (cookies := [*_COOKIE.finditer(value)]):
            spans = (each.span(1) for each in cookies if fits(kind, each[1]))
            yield from (range(start + first, start + last) for first, last in spans)
            continue
        if end["pair"] and not scheme:  # A list of words looks like a name and its value.
            is_a_word = value.isidentifier() and not is_random(value)
            if is_a_word or not fits(Name.TOKEN if kind >= Name.SECRET else Name.KEY, value):
                continue
        if not match["quote"]:
            # A shell, a URL, a header and an option need no quotes. Code does.
            is_form = name.isupper() or lead[-1:] in "?&;" or text.startswith("&", stop)
            is_assigned = is_form and end[0] == f"{end[1]}="
            needs_quotes = end["sign"] and not (is_assigned or scheme or "-" in name)
            if match["call"] or _is_code(value) or (needs_quotes and _is_variable(value, kind)):
                continue
        if fits(kind, value):
            yield range(start, start + len(value))


def _kind_in_place(name: str, end: re.Match[str]) -> Name:
    if end["space"] and not (name.startswith("--") or end[1] == "bearer"):
        return Name.UNKNOWN
    # In data, a `key` is mostly that of a table or of a file, however random it is.
    is_data = end["sign"] != "=" and not (name.isupper() or "-" in name)
    return Name.UNKNOWN if is_data and kind_of(name) is Name.KEY else kind_of(name)


def _is_code(value: str) -> bool:
    """Such as `settings.key`, or a further name with a value of its own."""
    name, sign, _ = value.partition("=")
    return bool(_ATTRIBUTE.fullmatch(value) or (sign and kind_of(name) >= Name.KEY))


def _is_variable(value: str, kind: Name) -> bool:
    """As in `api_key=key2`."""
    has_hyphens = re.fullmatch(r"\w+(?:-\w+){2,}", value)
    has_digits = _digits(value) >= (1 if kind is Name.PASSWORD else 4)
    return not (has_hyphens or has_digits or is_random(value))
