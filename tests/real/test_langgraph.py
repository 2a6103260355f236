from pathlib import Path

import pytest

from support.real import column, errors, sweep

pytestmark = pytest.mark.real

CANCEL = Path(__file__).parent / "probes" / "langgraph-cancel.py"


def assert_checkpoints_stop_where_the_consumer_did(cuts):
    """At k = 1..4."""
    assert [len(cut.saved) for cut in cuts] == [1, 2, 3, 4]
    assert [cut.saved for cut in cuts] == [cut.content for cut in cuts]
    assert [cut.notes["next"] for cut in cuts] == [["search"], ["draft"], ["send"], []]


@pytest.mark.parametrize(
    ("probe", "end"), [("langgraph", "closed"), (CANCEL, "cancelled")], ids=["closed", "cancelled"]
)
def test_python_saves_what_was_seen(probe, end):
    result = sweep(probe, "1.3.6")

    cuts = column(result, "build", "abort")
    assert [cut.settled for cut in cuts[:4]] == [end] * 4
    assert_checkpoints_stop_where_the_consumer_did(cuts[1:])
    assert result.exit_code == 0


@pytest.mark.parametrize("version", ["1.4.18", "1.7.5"])
def test_node_saves_what_was_seen_and_raises(version):
    result = sweep("langgraph-node", version, thorough=True)

    cuts = column(result, "build", "abort")
    assert all(errors(cuts[:4]))
    assert_checkpoints_stop_where_the_consumer_did(cuts[1:])
    assert result.exit_code == 0
