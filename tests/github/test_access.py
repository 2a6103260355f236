import pytest

from diffcut._builds.pulls import parse_pull
from diffcut._commands.github.tokens import find_access
from diffcut._common.errors import UsageError


def access(host=None, **environment):
    pull = parse_pull(f"https://{host}/acme/sdk/pull/7" if host else "acme/sdk#7")
    tokens = {"GITHUB_TOKEN": "dummy-token", "GITHUB_ENTERPRISE_TOKEN": "dummy-server"}
    return find_access(pull, {**tokens, **environment})


@pytest.mark.parametrize(
    ("host", "api", "graphql"),
    [
        (None, "", "https://api.github.com/graphql"),
        ("github.com", "", "https://api.github.com/graphql"),
        ("github.com", "https://api.github.com/", "https://api.github.com/graphql"),
        ("git.example", "https://git.example/api/v3", "https://git.example/api/graphql"),
        ("acme.example", "https://API.acme.example", "https://API.acme.example/graphql"),
        (None, "https://git.example:8443/api/v3", "https://git.example:8443/api/graphql"),
        ("github.com", "http://127.0.0.1:8000", "http://127.0.0.1:8000/graphql"),
    ],
)
def test_the_environment_names_the_api(host, api, graphql):
    assert access(host, GITHUB_API_URL=api).graphql_url == graphql


@pytest.mark.parametrize(
    ("host", "api"),
    [
        ("git.example", ""),
        ("github.com.example", ""),
        ("git.example", "https://api.github.com"),
        ("github.com", "https://git.example/api/v3"),
    ],
)
def test_a_pull_request_on_another_host_is_refused(host, api):
    with pytest.raises(UsageError, match=f"is on {host}, but the API in use is"):
        access(host, GITHUB_API_URL=api)


@pytest.mark.parametrize(
    "url",
    [
        "git.example",
        "ftp://git.example",
        "https://me:hush@git.example",
        "http://x:99999",
        "http://",
    ],
)
def test_a_bad_api_url_is_refused_and_not_shown(url):
    with pytest.raises(UsageError, match="GITHUB_API_URL is not") as caught:
        access(GITHUB_API_URL=url)
    assert "hush" not in str(caught.value)


RUNNER = {"GITHUB_ACTIONS": "true", "GITHUB_ENTERPRISE_TOKEN": ""}


@pytest.mark.parametrize(
    ("environment", "name"),
    [
        ({"GH_ENTERPRISE_TOKEN": "dummy"}, "GITHUB_TOKEN"),
        ({"GH_HOST": "GitHub.com"}, "GITHUB_TOKEN"),
        ({"GH_HOST": "acme.ghe.com"}, "GITHUB_TOKEN"),
        ({"GH_HOST": "git.example", "GH_TOKEN": "dummy"}, "GITHUB_ENTERPRISE_TOKEN"),
        ({"GH_HOST": "git.example", "GH_ENTERPRISE_TOKEN": "dummy"}, "GH_ENTERPRISE_TOKEN"),
        ({"GH_HOST": "github.com.example"}, "GITHUB_ENTERPRISE_TOKEN"),
        ({"GITHUB_API_URL": "https://git.example/api/v3"}, "GITHUB_ENTERPRISE_TOKEN"),
        ({**RUNNER, "GITHUB_SERVER_URL": "https://git.example"}, "GITHUB_TOKEN"),
    ],
)
def test_each_host_has_its_own_token(environment, name):
    assert access(**environment).token_name == name


@pytest.mark.parametrize(
    "environment",
    [
        {"GH_HOST": "git.example", "GITHUB_ENTERPRISE_TOKEN": ""},
        {"GITHUB_TOKEN": ""},
        {**RUNNER, "GH_HOST": "git.example"},
    ],
)
def test_another_hosts_token_never_stands_in(environment):
    with pytest.raises(UsageError, match="There is no token for"):
        access(**environment)


def test_a_short_name_is_not_posted_through_another_servers_api():
    with pytest.raises(UsageError, match=r"is on git\.example, but the API in use"):
        access(GH_HOST="git.example", GITHUB_API_URL="https://api.github.com")


def test_gh_token_comes_first_unless_it_is_empty():
    assert access(GH_TOKEN="dummy-other\n").token == "dummy-other"
    assert access(GH_TOKEN="").token == "dummy-token"


@pytest.mark.parametrize("token", ["Bearer hush", "hush\nhush", "hushé"])
def test_a_malformed_token_is_refused_and_not_shown(token):
    with pytest.raises(UsageError, match="GITHUB_TOKEN holds") as caught:
        access(GITHUB_TOKEN=token)
    assert "hush" not in str(caught.value)


def test_the_record_hides_its_token():
    assert "dummy-token" not in repr(access())
