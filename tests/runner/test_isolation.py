"""Nothing of one cut, of the user's shell or of the user's folder reaches a cut."""

import os
import time

import psutil
import pytest

import diffcut
from diffcut._common import limits
from diffcut._transports.http import Connection
from support.equal_builds import against_itself
from support.kit import TEXTS, changes, only, verdicts

SOUND = ["reported"] * 4 + ["intact"]


def test_the_sdk_is_imported_once_a_side_not_once_a_cut(kit):
    log = kit.folder / "imports"
    top = kit.either(
        f"with open({str(log)!r}, 'a') as file: file.write('x')",
        f"import fs from 'node:fs'; fs.appendFileSync({str(log)!r}, 'x');",
    )
    result = kit.sweep(kit.probe(top=top), cuts="bytes", jobs=1, sandbox=False)
    assert len(result.rows) > 200
    # Node starts a few more to audit the warm one.
    assert len(log.read_text()) <= kit.either(1, 4)


@only("pypi")
def test_a_client_that_waits_for_diffcuts_own_server_has_not_hung(kit, monkeypatch):
    send, delays = Connection.send, [5]

    async def slowly(connection, pieces, *, finish):
        if not finish and delays:  # Only a cut is left unfinished.
            time.sleep(delays.pop())
        await send(connection, pieces, finish=finish)

    monkeypatch.setattr(Connection, "send", slowly)
    body = "cut.content(urllib.request.urlopen(cut.url).read().decode())"
    probe = kit.probe(top="import urllib.request", body=body, timeout=0.5)
    result = kit.sweep(probe, endings="drop", jobs=1)
    assert (delays, verdicts(result), result.remarks) == ([], ["reported"] * 5, ())
    assert not any(row.build.verdicts for row in result.rows)


def test_state_in_a_module_does_not_carry_from_cut_to_cut(kit):
    top = kit.either("calls = []", "const calls = [];")
    then = kit.either("calls.append(1)\ncut.note('n', len(calls))", "cut.note('n', calls.push(1));")
    result = kit.sweep(kit.probe({"2.0.0": "silent"}, top=top, then=then), endings="clean")
    assert [row.build.notes for row in result.rows] == [{"n": 1}] * 5


@pytest.mark.parametrize("fault", ["sours", "keeps-leftovers"])
def test_state_that_only_cuts_leave_is_found_in_a_long_sweep(kit, fault):
    keys = "events = [{ text = 'a' }, { text = 'b' }, { text = 'c' }, { end = true }]"
    result = kit.with_fault(fault, keys=keys, cuts="bytes")
    assert len(result.rows) >= 150
    assert {row.build.error.message for row in result.rows if row.k < row.of} == {
        "the stream was cut"
    }
    assert "fresh" in result.remarks[0]


@only("pypi")
def test_an_sdk_that_starts_a_thread_on_import_is_not_forked(kit):
    top = """
        import concurrent.futures
        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()
    """
    result = kit.sweep(kit.probe(top=top, then="pool.submit(int).result()"), endings="clean")
    assert verdicts(result) == SOUND


def test_a_probe_sees_no_keys_and_no_proxy(kit, monkeypatch):
    kit.sweep(only="clean/4")  # Installs, while the proxy is not yet in the way.
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    names = ["OPENAI_API_KEY", "GITHUB_TOKEN", "HTTP_PROXY", "http_proxy", "NODE_OPTIONS"]
    for name in names:
        monkeypatch.setenv(
            name, "http://127.0.0.1:1" if "prox" in name.lower() else "--no-warnings"
        )
    then = kit.either(
        "cut.note('env', list(__import__('os').environ))",
        "cut.note('env', Object.keys(process.env));",
    )
    [row] = kit.sweep(kit.probe(then=then), only="clean/4").rows
    assert "PATH" in row.build.notes["env"]
    assert not set(names) & set(row.build.notes["env"])


def test_nothing_beside_the_probe_shadows_the_sdk(kit, monkeypatch):
    decoy = kit.folder / "node_modules" / "toy"
    decoy.mkdir(parents=True)
    (decoy / "index.js").write_text("throw new Error('the decoy was loaded')")
    monkeypatch.chdir(kit.folder)
    monkeypatch.setenv("PYTHONPATH", str(kit.folder))
    assert verdicts(kit.sweep(kit.probe(name="toy"), endings="clean")) == SOUND


@only("pypi")
def test_a_probe_that_loads_another_copy_is_refused(kit):
    (kit.folder / "toy.py").write_text(kit.files()["toy/__init__.py"])
    probe = kit.probe()
    sneak = f"import sys; sys.path.insert(0, {str(kit.folder)!r})\nimport toy"
    probe.write_text(probe.read_text().replace("import toy", sneak))
    with pytest.raises(diffcut.MeasureError, match=r"never loaded the installed toy.*toy\.py"):
        kit.compare(probe, allow_read=[kit.folder])


def test_a_probe_that_never_imports_the_package_is_refused(kit):
    probe = kit.probe(body="cut.content(cut.events)", keys="wire = false")
    lines = probe.read_text().splitlines()
    probe.write_text("\n".join(x for x in lines if "toy" not in x or "package" in x))
    with pytest.raises(diffcut.MeasureError, match="never loaded the installed toy"):
        kit.compare(probe)


def test_what_an_sdk_prints_disturbs_nothing(kit):
    noise = kit.either("print('done 0 true' * 20000)", "console.log('done 0 true'.repeat(20000));")
    assert verdicts(kit.sweep(kit.probe(top=noise, then=noise), endings="clean")) == SOUND


@pytest.mark.parametrize("ending", ["drop", "reset"])
def test_a_slow_consumer_loses_nothing_to_the_ending(kit, ending):
    body = kit.either(
        """
        for item in toy.stream(cut.url, cut.timeout):
            cut.deliver(item)
            __import__("time").sleep(0.08)
        """,
        """
        const body = (await fetch(cut.url)).body.pipeThrough(new TextDecoderStream());
        const texts = new TransformStream({
          transform: (text, out) => [...text.matchAll(/"text": "(.*)"/g)].forEach((m) => out.enqueue(m[1])),
        });
        for await (const item of body.pipeThrough(texts)) {
          cut.deliver(item);
          await new Promise((resolve) => setTimeout(resolve, 80));
        }
        """,
    )
    result = kit.sweep(kit.probe(body=body), endings=ending)
    assert [row.build.delivered for row in result.rows] == [TEXTS[:k] for k in range(5)]


def test_a_drop_and_a_reset_reach_the_client_as_what_they_are(kit):
    result = kit.with_fault("names-the-ending", endings="drop,reset")
    seen = {(row.ending, row.build.error.message) for row in result.rows if row.k < 4}
    assert seen == {
        ("drop", kit.either("IncompleteRead", "UND_ERR_SOCKET")),
        ("reset", kit.either("ConnectionResetError", "ECONNRESET")),
    }


@only("npm")
@pytest.mark.parametrize("delay", ["Promise.resolve().then(boom)", "setTimeout(boom, 150)"])
def test_an_unhandled_failure_crashes_its_own_cut_alone(kit, delay):
    then = f"const boom = () => {{ throw new Error('late'); }};\nif (text === 'Grüße ') {delay};"
    result = kit.sweep(kit.probe({"2.0.0": "silent"}, then=then), endings="clean", jobs=1)
    assert verdicts(result) == ["silent", "crashed", "silent", "intact", "intact"]
    assert "Error: late" in result.rows[1].build.reason


@only("npm")
@pytest.mark.parametrize(
    "act", ["cut.deliver('stray')", "{ throw new Error('stray'); }", "process.exit(3)"]
)
@pytest.mark.parametrize("kind", ["setTimeout(act, 60).unref()", "setInterval(act, 1300)"])
def test_a_leaked_timer_lands_in_no_other_row(kit, act, kind):
    then = f"""
        await new Promise((resolve) => setTimeout(resolve, 100));
        const act = () => {act};
        if (text === "Grüße ") {kind};
    """
    result = kit.sweep(kit.probe({"2.0.0": "silent"}, then=then), endings="clean", jobs=1)
    others = [row for row in result.rows if row.k != 1]
    assert [row.build.verdict for row in others] == ["silent", "silent", "intact", "intact"]
    assert all("stray" not in row.build.delivered for row in result.rows)


@pytest.mark.parametrize("sandbox", [True, False])
def test_no_process_outlives_a_sweep(kit, sandbox):
    argv = ["sleep", f"600.{os.getpid()}"]
    then = kit.either(
        f"""
        for detached in (False, True):
            child = __import__("subprocess").Popen({argv}, start_new_session=detached)
            cut.note(f"detached: {{detached}}", child.pid > 0)
        """,
        f"""
        for (const detached of [false, true]) {{
          const child = (await import("node:child_process")).spawn(...{[argv[0], argv[1:]]}, {{ detached, stdio: "ignore" }});
          cut.note(`detached: ${{detached}}`, child.pid > 0);
          child.unref();
        }}
        """,
    )
    (row,) = kit.sweep(kit.probe(then=then), only="clean/4", sandbox=sandbox).rows
    assert list(row.build.notes.values()) == [True, True]
    assert not any(it.info["cmdline"] == argv for it in psutil.process_iter(["cmdline"]))


@pytest.mark.full
def test_a_build_equals_itself_in_twenty_runs_on_busy_cores(kit):
    options = {"index_url": kit.registry.url, "endings": "clean,drop,reset"}
    for result in against_itself(kit.probe(timeout=2), 20, **options):
        assert changes(result) == ["unchanged"] * 15
        assert verdicts(result, "candidate") == SOUND * 3


SLOW_START = """
    import time
    replays = []

    def set_up():
        began = time.process_time()
        while not replays and time.process_time() - began < 0.1:
            pass
        replays.append(1)
"""


@only("pypi")
def test_an_sdk_that_is_slow_to_start_sets_up_once_and_not_once_a_cut(kit):
    log = kit.folder / "set-ups"
    body = f"""
        if not replays:
            print(file=open({str(log)!r}, "a"), flush=True)
        set_up()
        cut.content(list(toy.stream(cut.url, cut.timeout)))
    """
    keys = f"events = [{'{ text = 1 }, ' * 29}{{ end = true }}]"
    result = kit.sweep(kit.probe(top=SLOW_START, body=body, keys=keys), sandbox=False)
    assert (len(result.rows), result.exit_code, result.remarks) == (62, 0, ())
    assert len(log.read_text()) < len(result.rows) / 2


@only("pypi")
def test_cuts_that_wait_get_copies_of_a_worker_that_is_set_up(kit, monkeypatch):
    """Together the copies hold more than one cut may."""
    kit.sweep(only="clean/4", sandbox=False)
    monkeypatch.setattr(limits, "REPLAY_MEMORY_BYTES", 400 * limits.MIB)
    log = kit.folder / "set-ups"
    body = f"""
        if not replays:
            print(file=open({str(log)!r}, "a"), flush=True)
            replays.append(b"x" * 150_000_000)
            sum(range(10**7))
        cut.content(list(toy.stream(cut.url, cut.timeout)))
    """
    keys = f"events = [{'{ text = 1 }, ' * 19}{{ end = true }}]"
    probe = kit.probe(top="replays = []", body=body, keys=keys, timeout=1)
    result = kit.sweep(probe, endings="stall", sandbox=False)
    assert (len(result.rows), result.exit_code, result.remarks) == (21, 0, ())
    assert len(log.read_text()) < 8


@only("pypi")
def test_what_the_control_left_behind_is_found(kit):
    body = "set_up()\ncut.note('n', len(replays))\ncut.content(list(toy.stream(cut.url, 5)))"
    result = kit.sweep(kit.probe(top=SLOW_START, body=body))
    assert [row.build.notes for row in result.rows] == [{"n": 1}] * 10
    assert "fresh" in result.remarks[0]


@only("pypi")
def test_the_worker_runs_on_python_3_8(kit):
    try:
        result = kit.sweep(python="3.8", endings="reset")
    except diffcut.UsageError:
        pytest.skip("this machine has no Python 3.8")
    assert (result.runtime.version[:4], verdicts(result)) == ("3.8.", SOUND)


@only("pypi")
def test_looking_for_unread_bytes_leaves_no_descriptor_open(kit):
    body = """
        with open(__file__, "rb", buffering=0):
            before = len(os.listdir("/dev/fd"))
            try:
                return list(toy.stream(cut.url, cut.timeout))
            finally:
                cut.note("opened", len(os.listdir("/dev/fd")) - before)
    """
    rows = kit.sweep(kit.probe(top="import os", body=body), endings="reset").rows
    assert {row.build.notes["opened"] for row in rows} <= {0}


@only("npm")
def test_state_that_builds_up_slowly_cannot_hide_a_defect(kit):
    body = """
        if (++runs > 16) throw (cut.events, new Error("too many listeners"));
        cut.content(cut.events);
    """
    keys = f"wire = false\nevents = [{'{ text = 1 }, ' * 20}]"
    result = kit.sweep(kit.probe(top="let runs = 0;", body=body, keys=keys), jobs=1)
    assert verdicts(result) == ["silent"] * 20 + ["intact"]


@only("npm")
def test_a_second_copy_of_the_package_that_gets_loaded_is_refused(own_kit):
    hidden = {
        "index.js": 'import "toy";',
        "node_modules/toy/package.json": '{"name": "toy", "version": "0.1.0", "type": "module"}',
        "node_modules/toy/index.js": "",
    }
    own_kit.registry.publish("wrapper", "1.0.0", hidden)
    own_kit.publish("1.0.0")
    assert own_kit.sweep(with_="wrapper", only="clean/4").exit_code == 0
    with pytest.raises(diffcut.MeasureError, match="another copy of toy"):
        own_kit.sweep(own_kit.probe(top='import "wrapper";'), with_="wrapper")


def test_code_from_outside_the_environment_is_pointed_out(kit):
    extra = kit.folder / kit.either("extra.py", "extra.mjs")
    extra.write_text("")
    top = kit.either(
        f"import sys; sys.path.append({str(kit.folder)!r}); import extra",
        f"import {extra.as_uri()!r};",
    )
    result = kit.sweep(kit.probe(top=top), only="clean/4", allow_read=[kit.folder])
    assert extra.name in result.cautions[0]
    assert kit.sweep(only="clean/4").cautions == ()
