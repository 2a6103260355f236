"""Downloads, from a file on disk to a report."""

import pytest

import diffcut
from support.downloads import TABLE, downloader, table_probe, verify_with
from support.equal_builds import against_itself
from support.kit import only, rows, verdicts


def ids(result):
    return [(each.change, each.id) for each in result.findings]


@pytest.mark.quick
def test_a_sound_client_has_no_finding_in_any_way_of_sending_a_body(kit):
    result = kit.sweep(downloader(kit, timeout=1), thorough=True, sample=True)

    assert (ids(result), result.cautions, result.exit_code) == ([], (), 0)
    assert not {"crlf", "bom", "large"} & {row.spelling for row in result.rows}
    for spelling in ("ranges", "ranges-ignored", "new-etag"):
        assert {*verdicts(result, spelling=spelling, ending="drop")} == {"intact"}
    assert {*verdicts(result, spelling="chunked", ending="clean")} == {"intact"}
    assert {*verdicts(result, spelling="chunked", ending="drop")} == {"reported"}


@only("pypi")
@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ("short", "early-end-silent"),
        ("appends", "ranges-ignored-drop-altered"),
        ("no-if-range", "new-etag-drop-altered"),
        ("one-member", "gzip-members-broken"),
        ("lenient", "gzip-clean-weak"),
        ("garbles", "stream-table-broken"),
        ("size", "gzip-sized-broken-eoferror"),
        ("no-redirect", "answer-307-get-file-weak"),
    ],
)
def test_verify_finds_a_planted_fault_unasked(own_kit, fault, found):
    result = verify_with(own_kit, fault, downloader(own_kit, "sound", fault, timeout=1))

    assert ("regressed", found) in ids(result)
    assert result.exit_code == 1


@only("pypi")
@pytest.mark.parametrize(
    "show",
    [
        "cut.deliver(data),",
        "cut.content(got.decode(errors='ignore')),",
        "cut.deliver(len(data)), cut.content(zlib.crc32(got))",
        "cut.result(bytes(got)),",
        "cut.saved(got),",
        "cut.content({'file': got}),",
    ],
)
def test_the_size_of_a_read_does_not_count_however_a_probe_shows_the_file(kit, show):
    path = downloader(kit, "short", "sound", show=show)
    result = kit.compare(path, cuts="events,splits")

    assert ids(result) == [("fixed", "early-end-silent")]
    assert {*verdicts(result, "candidate", cuts="splits")} == {"intact"}


@only("pypi")
@pytest.mark.parametrize(
    "show",
    ["cut.deliver(data),", "cut.content(got),", "cut.result({'file': got}),", "cut.saved(got),"],
)
def test_an_error_that_is_handed_over_as_the_file_is_no_fix(kit, show):
    path = downloader(kit, "sound", "any-status", show=show)
    [row] = kit.compare(path, only="table/answer:500-get-file/events/clean/1").rows
    assert (row.change, row.candidate.verdict, row.candidate.weak) == (
        "regressed",
        "unjudged",
        True,
    )


@only("pypi")
def test_a_file_that_differs_on_both_builds_from_the_body_is_compared(kit):
    path = downloader(kit, "sound", "other", show="cut.result(got + FAULT.encode()),")
    result = kit.compare(path, expect_same=True)
    assert (result.exit_code, result.rows[-1].change) == (1, "changed")


@only("pypi")
def test_a_long_body_is_split_inside_a_character(own_kit):
    body = """
        response, text = urllib.request.urlopen(cut.url, timeout=cut.timeout), ""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while data := response.read1():
            cut.content(text := text + decode(data, FAULT != "sound"))
        if response.length:
            raise EOFError
    """
    parts = {"top": "import codecs, urllib.request", "body": body, "timeout": 1}
    data = b"a" * 3000 + "ü".encode() + b"z" * 4000
    result = verify_with(
        own_kit, "each", table_probe(own_kit, {"2.0.0": "each"}, data=data, **parts)
    )
    assert rows(result, cuts="splits", k=3001)[0].change == "regressed"


@only("pypi")
def test_verify_adds_a_longer_body_to_the_stock_one(own_kit):
    path = downloader(own_kit, "sound", "64k", keys='streams = ["stock:body"]', timeout=1)
    result = verify_with(own_kit, "64k", path)
    assert {row.stream for row in rows(result, change="regressed")} == {"body+rich"}


@only("pypi")
def test_one_missing_check_of_the_status_is_one_finding(kit):
    path = downloader(kit, "sound", "any-status")
    path.write_text(path.read_text().replace("is {response.status}", "is {response.reason}"))
    assert ids(kit.compare(path, edits=True)) == [("regressed", "answer-500-get-file-weak")]


@only("pypi")
def test_to_give_up_in_silence_on_a_file_that_has_changed_is_a_loss(kit):
    body = """
        start = urllib.request.Request(cut.url, None, {"range": "bytes=0-9"})
        first = urllib.request.urlopen(start)
        asked = {"range": "bytes=10-", "if-match": first.headers["etag"]}
        cut.result(got := first.read1())
        try:
            rest = urllib.request.urlopen(urllib.request.Request(cut.url, None, asked))
            cut.result(got + rest.read())
        except urllib.error.HTTPError:
            if FAULT == "sound":
                raise
    """
    path = table_probe(kit, {"2.0.0": "gives-up"}, top="import urllib.request", body=body)
    [row] = rows(kit.compare(path, only="table/new-etag/bytes/drop/5"), cuts="bytes")
    assert (row.change, row.candidate.verdict) == ("regressed", "silent")


@only("pypi")
def test_a_larger_buffer_holds_nothing_back(kit):
    body = """
        response = urllib.request.urlopen(cut.url)
        while data := response.read(16 if FAULT == "sound" else 4096):
            cut.deliver(data)
        if response.length:
            raise EOFError
    """
    path = table_probe(kit, {"2.0.0": "large"}, top="import urllib.request", body=body)
    assert {row.change for row in kit.compare(path).rows} == {"unchanged"}


@only("pypi")
def test_a_loss_is_not_blamed_on_an_encoding_that_was_not_sent(kit):
    body = "cut.result(urllib.request.urlopen(cut.url).read(10_000))"
    result = kit.sweep(table_probe(kit, top="import urllib.request", body=body), spellings="gzip")
    assert ids(result) == [(None, "early-end-silent")]


@only("pypi")
def test_lines_are_compared_as_lines(kit):
    body = """
        link = http.client.HTTPConnection(cut.url[7:])
        link.request("GET", "/")
        response = link.getresponse()
        while data := response.read1():
            for line in data.splitlines():  # A line may go on in the next read.
                cut.deliver(line)
    """
    path = table_probe(kit, top="import http.client", body=body)
    result = kit.sweep(path, cuts="splits")

    assert result.controls[0].build.delivered[0] == {"$bytes": "id,name"}
    assert verdicts(result, k=3) == ["broken"]
    assert verdicts(result, k=len("id,name\r\n")) == ["intact"]


@only("pypi")
@pytest.mark.parametrize(
    "show",
    [
        "[*map(cut.deliver, [data] if FAULT != 'sound' else data.splitlines(True))],",
        "[*map(cut.deliver, (2, 1) if FAULT != 'sound' else (1, 2))],",
    ],
)
def test_other_items_than_the_files_pieces_are_not_joined(kit, show):
    path = downloader(kit, "sound", "other", show=show)
    result = kit.compare(path, only="table/as-recorded/events/clean/1")
    assert {each.change for each in result.findings} == {"changed"}


def test_a_result_has_digests_in_place_of_a_large_body(kit, tmp_path):
    data = bytes(range(256)) * (16 * 4096)
    path = downloader(kit, "appends", "sound", data=data, show="cut.content(got),0", timeout=20)
    cut = "table/ranges-ignored/bytes/drop/1000001"
    diffcut.save(result := kit.compare(path, only=cut), saved := tmp_path / "result.json")

    [row] = rows(diffcut.load(saved), id=cut)
    assert (row.change, row.baseline.verdict) == ("fixed", "altered")
    own = row.baseline.content
    assert (own["size"], own["matches"]) == (len(data) + 1_000_001, 1_000_001)
    assert saved.stat().st_size < 30_000
    assert "unlike the file after byte 1,000,001" in diffcut.render(result, "markdown")
    assert "<html" in diffcut.render(result, "html")


@only("pypi")
def test_a_client_that_fetches_parts_meets_the_cut_in_one_of_them(kit):
    body = f"""
        got = b""
        for start in range(0, {len(TABLE)}, 50):
            part = {{"range": f"bytes={{start}}-{{start + 49}}"}}
            asked = urllib.request.Request(cut.url, headers=part)
            cut.content(got := got + urllib.request.urlopen(asked).read())
    """
    path = table_probe(kit, top="import urllib.request", body=body)
    [row] = kit.sweep(path, only="table/as-recorded/bytes/drop/120").rows

    assert (row.build.error.type, row.build.requests) == ("IncompleteRead", 3)
    assert row.build.content["size"] == row.build.content["matches"] == 100


IN_PARTS = f"""
    def ask(method="GET", **headers):
        headers = {{name.replace("_", "-"): text for name, text in headers.items()}}
        asked = urllib.request.Request(cut.url, headers=headers, method=method)
        return urllib.request.urlopen(asked, timeout=cut.timeout)

    head, got = ask("HEAD").headers, bytearray({len(TABLE)})
    check = {{}} if FAULT == "mixes" else {{"if_match": head["etag"]}}
    for start in ORDER(range(0, int(head["content-length"]), 100)):
        part = ask(range=f"bytes={{start}}-{{start + 99}}", **check)
        if part.status != 206 and FAULT != "splices":
            raise OSError("the server ignores ranges")
        data = part.read()
        if len(data) < min(100, len(got) - start):
            raise EOFError("the part is cut short")
        got[start : start + 100] = data
    cut.result(got)
"""


@only("pypi")
@pytest.mark.parametrize("order", ["iter", "reversed"])
@pytest.mark.parametrize(
    ("fault", "found"),
    [("sound", []), ("mixes", ["new-etag-broken"]), ("splices", ["ranges-ignored-broken"])],
)
def test_the_server_changes_between_the_parts_of_a_file(kit, order, fault, found):
    top = f"import urllib.request\nORDER = {order}"
    path = table_probe(kit, {"2.0.0": fault}, top=top, body=IN_PARTS)
    result = kit.sweep(path, spellings="chunked,ranges,ranges-ignored,new-etag")

    assert [each.id for each in result.findings] == found
    assert result.exit_code == len(found)
    cut = (row for row in result.rows if not row.is_whole)
    assert {row.build.verdict for row in cut} == {"reported"}


@only("pypi")
def test_a_request_that_only_looks_at_the_headers_does_not_use_the_cut_up(kit):
    body = """
        urllib.request.urlopen(cut.url).close()
        response = urllib.request.urlopen(cut.url)
        cut.result(response.read() if FAULT == "sound" else response.read(10_000))
    """
    result = kit.compare(
        table_probe(kit, {"2.0.0": "short"}, top="import urllib.request", body=body)
    )

    assert ids(result) == [("regressed", "early-end-silent")]


@only("pypi")
def test_half_a_last_line_is_a_loss_and_no_invention(kit):
    body = """
        response = urllib.request.urlopen(cut.url)
        for line in response:
            cut.deliver(line)
        if response.length and FAULT == "sound":
            raise EOFError("the file is cut short")
    """
    result = kit.compare(
        table_probe(kit, {"1.0.0": "short"}, top="import urllib.request", body=body)
    )

    assert (ids(result), result.cautions) == ([("fixed", "early-end-silent")], ())
    assert {*verdicts(result, "candidate")} == {"reported", "intact"}


@only("pypi")
def test_an_encoding_that_one_build_alone_does_not_accept_is_said_of_that_build(kit):
    body = """
        headers = {"accept-encoding": "gzip"} if FAULT == "sound" else {}
        response = urllib.request.urlopen(urllib.request.Request(cut.url, headers=headers))
        data = response.read()
        cut.result(gzip.decompress(data) if response.headers["content-encoding"] else data)
    """
    path = table_probe(kit, {"1.0.0": "plain"}, top="import gzip, urllib.request", body=body)
    [untried] = kit.compare(path, spellings="gzip", endings="drop").plan.untried

    assert untried.startswith("the spelling gzip on the baseline, as a request did not accept")


@pytest.mark.parametrize("show", ["cut.content(got),0", "cut.deliver(data),0", "cut.saved(got),0"])
def test_a_client_that_knows_of_no_events_is_not_faulted_by_them(kit, show):
    (kit.folder / "lines.ndjson").write_text('{"a":"Grüße"}\n{"a":2}\n')
    keys = 'streams = ["lines.ndjson"]\n'
    path = downloader(kit, keys=keys + 'error_event = { error = "Busy" }', show=show, timeout=0.5)
    result = kit.sweep(
        path, cuts="events,splits", endings="clean,drop,error", spellings="crlf", edits=True
    )
    assert (ids(result), "set body = true" in result.cautions[0]) == ([], True)

    result = kit.compare(downloader(kit, "short", keys=keys + "body = true", show=show))
    assert (ids(result), result.cautions) == ([("fixed", "early-end-silent")], ())


@only("pypi")
@pytest.mark.parametrize(
    ("fault", "spelling"), [("short", "sized"), ("one-member", "gzip-members")]
)
def test_a_client_that_knows_of_no_events_is_faulted_for_the_bytes_that_it_loses(
    kit, fault, spelling
):
    path = downloader(
        kit, "sound", fault, keys='streams = ["stock:ollama"]', show="cut.content(got),"
    )
    assert {each.change for each in kit.compare(path, spellings=spelling).findings} == {"regressed"}


@only("pypi")
def test_a_build_that_alone_hands_on_the_bytes_of_an_event_stream_is_a_change(kit):
    body = """
        text = urllib.request.urlopen(cut.url).read().decode()
        cut.content(text if FAULT == "raw" else "".join(re.findall('"text": ?"(.*?)"', text)))
    """
    path = kit.probe({"2.0.0": "raw"}, top="import re, urllib.request", body=body)

    assert kit.compare(path, only="clean/4").rows[0].change in ("changed", "regressed")


@pytest.mark.full
def test_equal_builds_show_no_change_in_two_thousand_cuts_on_busy_cores(kit):
    options = {"cuts": "bytes,splits", "endings": "clean,drop,reset"}
    options["spellings"] = "chunked,ranges,ranges-ignored,new-etag"
    [result] = against_itself(downloader(kit), 1, index_url=kit.registry.url, **options)

    assert len(result.rows) > 2_000
    assert [row.id for row in result.rows if row.change != "unchanged"] == []
    assert not any(row.candidate.may_be_defect for row in result.rows)
