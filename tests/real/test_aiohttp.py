"""aiohttp discards what it has buffered when a connection fails, and merges reads."""

import pytest

import diffcut

pytestmark = pytest.mark.real

PROBE = """\
# /// script
# [tool.diffcut]
# package = "aiohttp"
# events = [1, 2, 3, 4]
# ///
import asyncio

import aiohttp


async def replay(cut):
    async with aiohttp.ClientSession() as http, http.get(cut.url) as response:
        {body}
"""
SLOWLY = """async for line in response.content:
            if line.strip():
                cut.deliver(line)
                await asyncio.sleep(0.05)"""
READS = """cut.note("reads", [len(part) async for part in response.content.iter_any()])"""


def sweep(tmp_path, body, **options):
    (tmp_path / "probe.py").write_text(PROBE.format(body=body))
    pinned = {"build": "3.12.15", "allow_stale": True, "as_of": "2026-12-24"}
    return diffcut.sweep(tmp_path / "probe.py", **pinned, **options).rows


def test_a_slow_consumer_gets_the_whole_prefix_before_the_connection_fails(tmp_path):
    rows = sweep(tmp_path, SLOWLY, endings="drop,reset")
    assert [len(row.build.delivered) for row in rows] == [0, 1, 2, 3, 4] * 2


def test_every_split_arrives_as_two_reads(tmp_path):
    rows = sweep(tmp_path, READS, cuts="splits")
    assert [row.build.notes["reads"] for row in rows] == [[k, 36 - k] for k in range(1, 36)]
