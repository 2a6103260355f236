import pytest

from diffcut._core.tags import release_tag


@pytest.mark.parametrize(
    "tag", ["v1.2.3", "1.2.3", "pkg@1.2.3", "@scope/pkg@1.2.3", "pkg==1.2.3", "pkg-v1.2.3"]
)
def test_the_usual_spellings(tag):
    others = ["v1.2.30", "other@1.2.3", "v1.2.3-rc.1", "my-pkg@1.2.3"]
    assert release_tag([*others, tag], "@scope/pkg", "1.2.3") == tag
    assert release_tag(others, "@scope/pkg", "1.2.3") is None


def test_a_tag_that_names_the_package_wins():
    assert release_tag(["v1.2.3", "pkg@1.2.3"], "pkg", "1.2.3") == "pkg@1.2.3"
