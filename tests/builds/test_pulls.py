import pytest

from diffcut._builds.pulls import Pull, parse_pull, server_url
from diffcut._commands.github.tokens import find_access


def test_the_short_form_has_no_host():
    pull = parse_pull("acme-org/sdk.js#12")
    assert pull == Pull(None, "acme-org", "sdk.js", 12)
    assert pull.label == "acme-org/sdk.js#12"
    assert pull.clone_url == "https://github.com/acme-org/sdk.js.git"


@pytest.mark.parametrize(
    "tail",
    [
        "",
        "/",
        "\n",
        "/files",
        "/changes",
        "/files/ab12..cd34",
        "/commits/ab12",
        "/checks?check_run_id=1",
        "#issuecomment-3",
        "/files?w=1#diff-ab12",
    ],
)
@pytest.mark.parametrize("host", ["github.com", "www.github.com", "GitHub.com"])
def test_any_page_of_a_pull_request(host, tail):
    assert parse_pull(f"https://{host}/acme/sdk/pull/7{tail}") == Pull(
        "github.com", "acme", "sdk", 7
    )


def test_an_enterprise_host():
    pull = parse_pull("https://git.example:8443/me_corp/.github/pull/7")
    assert pull.label == "me_corp/.github#7"
    assert pull.clone_url == "https://git.example:8443/me_corp/.github.git"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "7",
        "sdk#7",
        "acme/sdk",
        "acme/sdk#0",
        "acme/sdk#7x",
        "acme/sdk#٧",
        "acme/sdk#" + "9" * 5000,
        "acme/..#7",
        "../sdk#7",
        "-x/sdk#7",
        "a/b/c#7",
        "https://github.com/acme/sdk",
        "https://github.com/acme/../pull/7",
        "https://github.com/acme/sdk/issues/7",
        "https://github.com/acme/sdk/pull/7.patch",
        "https://previews.example/acme/sdk/pull/7/sdk-1.0.tgz",
        "https://github.com@git.example/acme/sdk/pull/7",
        "git+https://github.com/acme/sdk@refs/pull/7/head",
    ],
)
def test_anything_else_is_none(text):
    assert parse_pull(text) is None


@pytest.mark.parametrize(
    ("variables", "server", "api"),
    [
        ({}, "https://github.com", "https://api.github.com"),
        ({"GITHUB_API_URL": "https://api.github.com"}, "https://github.com", None),
        ({"GITHUB_SERVER_URL": "https://git.corp.test/"}, "https://git.corp.test", None),
        ({"GITHUB_API_URL": "https://api.corp.test/api/v3"}, "https://api.corp.test", None),
        ({"GITHUB_API_URL": "https://api.corp.ghe.com"}, "https://corp.ghe.com", None),
        ({"GH_HOST": "corp.ghe.com"}, "https://corp.ghe.com", "https://api.corp.ghe.com"),
        ({"GH_HOST": "git.corp.test"}, "https://git.corp.test", "https://git.corp.test/api/v3"),
    ],
)
def test_the_short_form_stays_on_the_users_server(variables, server, api):
    assert server_url(variables) == server
    if api:
        tokens = {"GH_TOKEN": "t", "GH_ENTERPRISE_TOKEN": "t"}
        assert find_access(parse_pull("a/b#1"), {**variables, **tokens}).url == api
