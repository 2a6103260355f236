"""Writes docs/reference.md from the code's own tables. Run it after you change one of them."""

import argparse
import ast
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import yaml
from msgspec import Struct

import diffcut
from diffcut._cases.transforms import TRANSFORMS
from diffcut._commands import project
from diffcut._commands.cli import arguments
from diffcut._commands.options import SPECS
from diffcut._common import limits
from diffcut._edits import variants
from diffcut._model.endings import ENDINGS
from diffcut._model.records import Finding
from diffcut._model.transport_traits import TRANSPORT_TRAITS
from diffcut._model.verdicts import CHANGES, DEFECTS, VERDICTS
from diffcut._probe import header
from diffcut._probe.loading import builtin_probes
from diffcut._report.formats import terms
from diffcut._streams import spellings, stock

PAGE = Path(__file__).with_name("reference.md")
MEASURING = ("verify", "compare", "sweep", "bisect")
FEW_CHOICES = 4
"""A field with more values than this has a section of its own, as the verdicts do."""


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def items(meanings: Mapping[str, str]) -> str:
    return "\n".join(f"- `{name}`: {meaning}" for name, meaning in meanings.items())


def help_text(text: str) -> str:
    """Markdown would take `<2` or `{version}` for markup unless it is set as code."""
    return re.sub(r"'([^' ]+)'(?!\w)|(--[a-z-]+|\{\w+\})", lambda it: f"`{it[1] or it[2]}`", text)


def summary(documented: object) -> str:
    """A docstring's first paragraph."""
    return " ".join((documented.__doc__ or "").partition("\n\n")[0].split())


def docstrings(owner: type | ModuleType) -> dict[str, str]:
    """The strings that stand below the fields of a class, or the constants of a module."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(owner)))
    body = tree.body[0].body if isinstance(owner, type) else tree.body
    found = {}
    for node, below in pairwise(body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(below, ast.Expr):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found[target.id] = " ".join(below.value.value.split())
    return found


def usage(argument: argparse.Action) -> str:
    """argparse's own usage line differs between versions of Python."""
    value = argument.metavar or argument.dest.upper()
    if argument.option_strings:
        words = argument.option_strings[0] + (f" {value}" if argument.nargs != 0 else "")
        return words if argument.required else f"[{words}]"
    value = "|".join(argument.choices) if argument.choices else value
    return {None: value, "?": f"[{value}]", "+": f"{value}...", "*": f"[-- {value}]"}[
        argument.nargs
    ]


def commands() -> str:
    meanings = {}
    for name, parser in arguments.parsers(lists_all=True)[1].items():
        own = [it for it in parser._actions if it.dest not in (*SPECS, "help", "help_all")]
        meanings[" ".join(["diffcut", name, *map(usage, own)])] = parser.description
    return items(meanings)


def options() -> str:
    groups = defaultdict(dict)
    for spec in SPECS.values():
        name = f"{spec.flag} {spec.value or ''}".strip()
        notes = ["repeatable"] * (spec.many == "repeated")
        if tuple(spec.commands) != MEASURING:
            is_wider = {*spec.commands} > {*MEASURING}
            named = [it for it in spec.commands if not (is_wider and it in MEASURING)]
            notes += ["also " * is_wider + ", ".join(named)]
        text = help_text(spec.help) + (f" [{'; '.join(notes)}]" if notes else "")
        groups[spec.group][name] = text
    return "\n\n".join(f"### {it.capitalize()}\n\n{items(group)}" for it, group in groups.items())


def members_of_cut() -> str:
    meanings = {}
    for name, member in vars(diffcut.Cut).items():
        if isinstance(member, property):
            meanings[f"cut.{name}"] = summary(member)
        elif not name.startswith("_"):
            parameters = list(inspect.signature(member).parameters)[1:]
            meanings[f"cut.{name}({', '.join(parameters)})"] = summary(member)
    return items(meanings)


def probes() -> str:
    names = defaultdict(list)
    for probe in builtin_probes():
        if ":" not in probe.name:
            names[f"{probe.ecosystem}:{probe.package}"].append(probe.name)
    return items({package: code(names[package]) for package in sorted(names)})


def variant_names() -> str:
    tables = {name: each.variants for name, each in variants.FORMATS.items()}
    tables |= {**variants.OF_FRAMINGS, "http": [variants.CHARSET]}
    return items({name: code(table) for name, table in tables.items()})


def endings() -> str:
    stdio = TRANSPORT_TRAITS["stdio"]
    meanings = {}
    for name, it in ENDINGS.items():
        only = f" Only on {code(it.only_on)}." * bool(it.only_on)
        own = f" On stdio, {stdio.clause(name)}." * (name in stdio.endings and not it.extra)
        meanings[name] = f"{it.clause[0].upper()}{it.clause[1:]}.{only}{own}"
    return items(meanings)


def all_spellings() -> str:
    groups = defaultdict(dict)
    for name, row in (spellings.REWRITES | TRANSFORMS).items():
        groups[row.framings][name] = row.phrase
    return "\n\n".join(f"For {code(kinds)}:\n\n{items(group)}" for kinds, group in groups.items())


def verdicts(*, defects: bool) -> str:
    chosen = {name: it for name, it in VERDICTS.items() if (name in DEFECTS) == defects}
    return items({name: term.meaning for name, term in chosen.items()})


def size(name: str, value: int) -> str:
    if not name.endswith("_BYTES"):
        return f"{value:,}"
    return f"{value // limits.MIB:,} MiB" if value >= limits.MIB else f"{value // 1024} KiB"


def all_limits() -> str:
    meanings, lines = docstrings(limits), []
    for name, value in vars(limits).items():
        if name.isupper() and name != "MIB":
            lines.append(f"- `{name}`, {size(name, value)}: {meanings[name]}")
    return "\n".join(lines)


def action(part: str) -> str:
    declared = yaml.safe_load((PAGE.parents[1] / "action.yml").read_text("utf-8"))[part]
    meanings = {}
    for name, it in declared.items():
        default = f" Defaults to `{it['default']}`." if "default" in it else ""
        meanings[name] = it["description"] + default
    return items(meanings)


def python_api() -> str:
    functions, errors = {}, {}
    for name in diffcut.__all__:
        member = getattr(diffcut, name)
        if inspect.isfunction(member):
            signature = inspect.signature(member)
            bare = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
            functions[f"{name}{inspect.Signature(bare)}"] = summary(member)
        elif issubclass(member, BaseException):
            errors[name] = summary(member)
    return items(functions | errors)


def records_in(annotation: Any) -> Iterator[type[Struct]]:
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        yield annotation
    for argument in get_args(annotation):
        yield from records_in(argument)


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [*get_args(annotation)]
    return [choice for argument in get_args(annotation) for choice in choices(argument)]


def result_records() -> str:
    """Each record that a file can hold. The loop also reaches those that it appends."""
    records = [diffcut.Result, diffcut.Verification, diffcut.ProjectSweep, Finding]
    parts = []
    for record in records:
        meanings, hints = {}, get_type_hints(record)
        for owner in reversed(record.__mro__):
            if owner.__module__.startswith("diffcut."):
                meanings |= docstrings(owner)
        plain, described = [], []
        for field in record.__struct_fields__:
            inner = next(records_in(hints[field]), None)
            records += [inner] if inner and inner not in records else []
            name = f"`{field}`"
            if inner and inner.__name__.lower() != field.removesuffix("s"):
                name += f" ({inner.__name__})"
            if 0 < len(values := choices(hints[field])) <= FEW_CHOICES:
                name += f" ({code(values)})"
            if field in meanings:
                described.append(f"- {name}: {meanings[field]}")
            else:
                plain.append(name)
        about = summary(record).partition(". ")[0].rstrip(".")
        opening = f"**{record.__name__}.** {about}{'. ' * bool(about)}It has {', '.join(plain)}"
        parts.append("\n".join([f"{opening}, and:\n", *described]) if described else f"{opening}.")
    return "\n\n".join(parts)


def page() -> str:
    changes = {name: it.meaning for name, it in CHANGES.items()}
    exit_codes = {number: help_text(text) for number, text in arguments.EXIT_CODES.items()}
    return f"""\
# Reference

<!-- Written by docs/make_reference.py. Change the code's table or that script, and run it. -->

## Commands

{commands()}

FORMAT is `terminal`, `markdown`, `json` or `html`, and `check` and `probes` have only `terminal`
and `json`. SOURCE [names a build](builds.md#naming-a-build). The report goes to stdout, and
progress to stderr. `NO_COLOR` and `FORCE_COLOR` are honoured. PROBE is a file or a built-in probe,
and `PROBE:NAME` is one call in it. With no VERSION, `check` takes the one that is installed here.

## Options

`diffcut COMMAND --help` lists the common options, and `--help-all` all of them. An option applies
to {code(MEASURING)}, unless brackets name its commands.

{options()}

## Outcomes and exit codes

`verify` has one of these outcomes, or none if it found nothing and a part of the run failed:

{items(arguments.OUTCOMES)}

A regression outranks a doubt, so a run with both exits with 1.

{items(exit_codes)}

## Project keys

The [project file](ci.md#the-project-file) takes {code(project.KEYS)}.

`probes` lists files, globs and built-in probes, and `accept` holds known problems with their
reasons. The others are defaults for the option of that name. The command line wins, and
`--no-thorough` undoes `thorough = true`.

## Header keys

A [probe](probes.md)'s header is a PEP 723 block. At its top, `dependencies` lists other packages
that the probe imports, and `requires-python` or `requires-node` limits the runtime. These keys go
under `[tool.diffcut]`, with paths from the probe's folder:

{items({name: key.meaning for name, key in header.KEYS.items()})}

## The probe's argument

Its type is `Cut`, from `diffcut` or from the `cut.d.ts` that `diffcut new` writes.

{members_of_cut()}
- `cut.signal`: In JavaScript, an `AbortSignal` that fires when `aborted` becomes true.

## Built-in probes

`diffcut probes` says what each one replays, and lists further calls such as `openai:async`. None
needs a key.

{probes()}

With a recording of your own, the `listen` probes need a notification whose `data` is `last`.

## Stock streams

{code(stock.PREFIX + name for name in stock.FORMATS)}.
Add `{stock.RICH}` for a [rich one](edits.md#rich-streams).
{code(stock.PREFIX + name for name in stock.BODIES)} are downloads of 20 kB, 300 kB and 12 MiB.

## Variants

A row's id has each [variant](edits.md) as `variant:NAME`.
A report says what it is, and who sends it.

{variant_names()}

## Endings

{endings()}

`abort`, `error` and `trickle` apply only to cuts between events. With no `error_event`, a WebSocket
server {TRANSPORT_TRAITS["websocket"].fails_by}, gRPC
{TRANSPORT_TRAITS["grpc"].fails_by}, and a child process
{TRANSPORT_TRAITS["stdio"].fails_by}. Outside SSE and WebSocket, `trickle` needs a `keep_alive`.

## Spellings

Which spellings a stream has depends on its format. stdio carries `ndjson`, but encodings and
lengths need HTTP, and `chunk-splits` HTTP/1.1.

{all_spellings()}

## Verdicts

{verdicts(defects=False)}

For `reported`, the key `told` says how the caller learns of it:

{items(terms.TOLD)}

These verdicts are defects:

{verdicts(defects=True)}

In a comparison, each cut also has a `change`:

{items(changes)}

## Limits

An input past its limit is refused with exit code 2. A build or a replay past its limit is stopped
with exit code 4, even with `--no-sandbox`. Memory is also held to three quarters of the machine's.

{all_limits()}

## The Action

The [Action](ci.md#the-action) has these inputs:

{action("inputs")}

Its outputs are:

{action("outputs")}

`comment` also reads `DIFFCUT_HEAD_SHA`, which the Action sets to the commit that the comment names.

## Python API

```python
found = diffcut.verify(probes=["probes/my-sdk.py"])
assert found.outcome == "fixed", diffcut.render(found)
```

{python_api()}

The options are those of the commands, with underscores. `--stream` is `streams`, `--with` is
`with_`, and `--no-sandbox` is `sandbox=False`. To follow a run, pass `on_message(text)` or
`on_progress(done, total)`. An error has `message`, `hint` and `exit_code`. A regression raises
nothing, and `Interrupted` is a `KeyboardInterrupt`.

`verify` returns a `Verification`, `sweep` with no probe a `ProjectSweep`, and the other runs a
`Result`. Each has the fields below, `findings` and `exit_code`. A row also has `id`, and an outcome
`is_defect`. Do not modify them, because rows share equal values. `check` returns an object with
`version`, `package.latest` and `summary`.

## The result file

`--format json` prints a run as JSON. Later releases may add keys, but never rename or remove one.
This small result has one cut, after 1 of 4 events:

```json
{{
  "schema": 2,
  "package": {{"ecosystem": "pypi", "name": "example-sdk", "latest": "1.1.0"}},
  "baseline": {{"version": "1.0.0"}},
  "candidate": {{"version": "1.1.0"}},
  "rows": [
    {{"stream": "call", "spelling": "as-recorded", "cuts": "events", "ending": "clean",
     "k": 1, "of": 4, "change": "fixed",
     "baseline": {{"verdict": "hung"}}, "candidate": {{"verdict": "reported"}}}}
  ]
}}
```

`--output FILE` saves a shorter form, compressed if the name ends in `.json.xz`. There an outcome
leaves out its defaults, and has its long values as patches. For example,
`"from_control": {{"delivered": {{"items": [[0, 3]]}}}}` stands for the first three items of that
side's control. `from_previous` refers to that side's outcome in the last row that has one, or for a
control to the outcome before it. `diffcut report FILE --format json` prints the full form.

- `true` is the value that the patch refers to, which is its base.
- `{{"new": VALUE}}` is that value.
- `{{"text": PARTS}}` joins its parts. Each is a text, or `[START, STOP]` for a slice of the base.
- `{{"keys": {{KEY: PATCH}}, "without": KEYS}}` is the base, with some keys patched or left out.
- `{{"items": PARTS}}` is a list. A part is `[START, STOP]`, `{{"new": ITEM}}`,
  `{{"from": INDEX, "patch": PATCH}}` for an item of the base, or `{{"back": N, "patch": PATCH}}`
  for an earlier item of this list.

The file holds a Result, a Verification or a ProjectSweep. The builds of a comparison, also called
its sides, are `baseline`, `candidate` and perhaps the latest release as `release`. A sweep has
`build`. A Result also has `findings`, and a Verification `outcome`, which diffcut computes again
when it opens a file. Bytes are in base64, and a key that does not apply may be left out. Below, a
key holds the record of its own name, or the one in parentheses.

{result_records()}
"""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
