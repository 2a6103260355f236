import pytest

from diffcut._guard.tags import Tag, release_tags


def sure(tags, name="@scope/pkg", folder=()):
    return [tag.name for tag in release_tags(tags, name, folder, "1.2.3") if not tag.is_doubtful]


@pytest.mark.parametrize(
    "tag", ["v1.2.3", "1.2.3", "pkg@1.2.3", "@scope/pkg@1.2.3", "pkg==1.2.3", "pkg-v1.2.3"]
)
def test_the_usual_spellings(tag):
    others = ["v1.2.30", "v11.2.3", "other@1.2.3", "v1.2.3-rc.1", "my-pkg@1.2.3"]
    assert sure([*others, tag]) == [tag]
    assert sure(others) == []


def test_a_tag_that_names_the_package_wins():
    assert sure(["v1.2.3", "pkg@1.2.3"], "pkg") == ["pkg@1.2.3", "v1.2.3"]


@pytest.mark.parametrize("tag", ["sdk==1.2.3", "graphsdk==1.2.3", "sdk-py/v1.2.3"])
def test_a_monorepo_may_shorten_the_name(tag):
    tags = ["1.2.3", "cli==1.2.3", tag]
    assert release_tags(tags, "big-graph-sdk", ("libs", "sdk-py"), "1.2.3") == [
        Tag(tag, is_doubtful=False),
        Tag("1.2.3", is_doubtful=True),
    ]
