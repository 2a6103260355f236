import lzma

import pytest

import diffcut
from diffcut._common import limits
from support.inputs import refusal
from support.results import changed, comparison

RESULT = comparison([changed("fixed", k, 500) for k in range(500)])


def test_a_result_can_be_compressed(tmp_path):
    plain, packed = tmp_path / "r.json", tmp_path / "r.json.xz"
    for path in (plain, packed):
        diffcut.save(RESULT, path)
    assert lzma.decompress(packed.read_bytes()) == plain.read_bytes()
    assert packed.stat().st_size < plain.stat().st_size / 50
    assert diffcut.load(packed.rename(tmp_path / "any-name")) == RESULT


@pytest.mark.parametrize(
    "damage", [lambda d: d[:-20], lambda d: d[:40] + b"x" + d[41:], lambda d: d * 2]
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    diffcut.save(RESULT, path := tmp_path / "r.json.xz")
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged" in refusal(diffcut.load, path)


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 16 * limits.MIB)
    (path := tmp_path / "r.json.xz").write_bytes(lzma.compress(b" " * 17 * limits.MIB, preset=0))
    assert "more than 16 MiB" in refusal(diffcut.load, path)
