"""What a probe may hand to `cut`, and the replies that it may script."""

import pytest

import diffcut
from support.kit import only, verdicts

WHOLE = {"only": "clean/4"}


def observed(kit, **probe):
    return kit.sweep(kit.probe(**probe), **WHOLE).rows[0].build


def test_content_is_the_last_call_however_it_changes(kit):
    then = 'cut.content(["é", "😀x"]); cut.content(["é", "😀"]); cut.content({"a": ["é", "😀y"]})'
    assert observed(kit, then=then).content == {"a": ["é", "😀y"]}


def test_values_without_a_json_form_keep_what_tells_them_apart(kit):
    then = kit.either(
        "cut.note('n', [float('nan'), b'by', {2, 1}, '\\ud83d', ValueError('v')])",
        "cut.note('n', [NaN, Buffer.from('by'), new Set([1, 2]), '\\ud83d', new RangeError('v')]);",
    )
    error = {"type": kit.either("ValueError", "RangeError"), "message": "v"}
    nan = kit.either("nan", "NaN")
    assert observed(kit, then=then).notes == {
        "n": [nan, {"$bytes": "by"}, [1, 2], "\\ud83d", error]
    }


@pytest.mark.parametrize(
    ("python", "javascript", "why"),
    [
        (
            "a = []; a.append(a); cut.content(a)",
            "const a = []; a.push(a); cut.content(a)",
            "no JSON form",
        ),
        ("cut.content('x' * 40_000_000)", "cut.content('x'.repeat(40e6))", "more than 32 MiB"),
        (
            "while True: cut.deliver('x' * 99999)",
            "for (;;) cut.deliver('x'.repeat(99999))",
            "32 MiB",
        ),
        (
            "cut.content(__import__('json').loads('[' * 150 + ']' * 150))",
            "cut.content(JSON.parse('['.repeat(150) + ']'.repeat(150)))",
            "nested more than 100",
        ),
    ],
)
def test_an_observation_that_cannot_be_kept_is_unmeasured(kit, python, javascript, why):
    with pytest.raises(diffcut.MeasureError, match=why):
        kit.sweep(kit.probe(then=kit.either(python, javascript)))


@only("pypi")
def test_an_async_probe_shows_the_error_inside_its_task_groups(kit):
    top = """
        import asyncio

        async def consume(cut, depth):
            if depth == 0:
                return cut.content(list(toy.stream(cut.url, cut.timeout)))
            async with asyncio.TaskGroup() as group:
                group.create_task(consume(cut, depth - 1))
    """
    probe = kit.probe(top=top, body="await consume(cut, 2)")
    probe.write_text(probe.read_text().replace("def replay", "async def replay"))
    result = kit.sweep(probe, endings="clean")
    assert verdicts(result) == ["reported"] * 4 + ["intact"]
    assert result.rows[0].build.error.type == "TruncatedError"


SCRIPT = """
events = [{ id = "{{request.json.id}}", to = "for {{request.headers.x-name}}" }]
[[tool.diffcut.replies]]
when = { method = "POST", path = "/hel*", json.step = 1 }
status = 201
headers = { x-session = "s-{{request.json.id}}" }
json = { echo = "{{request.json.id}}" }
"""
ASK = (
    """
    import urllib.request

    def ask(url, body):
        request = urllib.request.Request(url, body.encode(), {"x-name": "Ada"})
        with urllib.request.urlopen(request) as reply:
            return [reply.status, reply.headers["x-session"], reply.read().decode()]
    """,
    """
    async function ask(url, body) {
      const reply = await fetch(url, { method: "POST", body, headers: { "x-name": "Ada" } });
      return [reply.status, reply.headers.get("x-session"), await reply.text()];
    }
    """,
)


def test_a_handshake_is_scripted_and_ids_are_echoed(kit):
    wait = kit.either("", "await ")
    body = f"""
        cut.note("hello", {wait}ask(cut.url + "/hello", '{{"step": 1, "id": 7}}'))
        cut.content({wait}ask(cut.url + "/hello", '{{"step": 2, "id": 8}}' + " ".{kit.either("__mul__", "repeat")}(900000)))
    """
    probe = kit.probe(keys=SCRIPT, top=kit.either(*ASK), body=body)
    [row] = kit.sweep(probe, only="clean/1").rows
    assert row.build.notes["hello"] == [201, "s-7", '{"echo":7}']
    assert row.build.content == [200, None, 'data: {"id":8,"to":"for Ada"}\n\n']
    assert row.build.requests == 1


def test_a_placeholder_that_the_request_cannot_fill_is_not_guessed(kit):
    probe = kit.probe(keys='events = [{ text = "{{request.json.missing}}" }, { end = true }]')
    with pytest.raises(diffcut.MeasureError, match=r"no json\.missing to echo"):
        kit.sweep(probe)


def test_a_client_may_announce_the_cut_with_a_terminal_item(kit):
    body = kit.either(
        "for event in [*cut.events, 'ERROR'][:4]: cut.deliver(event)\ncut.content(len(cut.events))",
        "for (const e of [...cut.events, 'ERROR'].slice(0, 4)) cut.deliver(e);\ncut.content(cut.events.length);",
    )
    declared = kit.probe(body=body, keys='wire = false\nterminal = ["ERROR"]')
    assert verdicts(kit.sweep(declared)) == ["reported"] * 4 + ["intact"]
    assert verdicts(kit.sweep(kit.probe(body=body, keys="wire = false")))[0] == "altered"
