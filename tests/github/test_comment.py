import re
import shlex
from contextlib import nullcontext

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from msgspec.structs import replace

from diffcut._commands.github.comment import comment
from diffcut._common.errors import MeasureError, UsageError
from diffcut._model.records import Build, Outcome, PlanInfo, Row
from diffcut._results.saved import read
from support.github import (
    ACTIONS,
    APP,
    FORK,
    LOST,
    PULL,
    READER,
    USER,
    GitHub,
    problem,
    secondary_limit,
)

BAD_GATEWAY = (502, {}, b"<html>Bad Gateway</html>")


@pytest.fixture
def said():
    return []


@pytest.fixture
def post(github, saved, said):
    def run(*paths, pr=PULL, dry_run=False):
        return comment(paths or [saved()], pr, dry_run=dry_run, say=said.append, sleep=github.sleep)

    return run


@pytest.fixture
def summary(tmp_path, monkeypatch):
    path = tmp_path / "summary.md"
    path.write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    return path


def bodies(github):
    return [comment["body"] for comment in github.comments]


def test_a_dry_run_gives_the_body_with_no_token_or_call(github, post, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    body = post(dry_run=True)
    assert github.requests == []
    assert "1.1.0" in body
    monkeypatch.setenv("GH_TOKEN", USER)
    assert post() == "https://github.com/acme/sdk/pull/7#issuecomment-1\n"
    assert bodies(github) == [body]


def test_the_marker_stays_as_posted_comments_have_it(post):
    assert post(dry_run=True).startswith("<!-- diffcut:ad6d1e21f6c1ab94b63bf2af -->\n\n")


@pytest.mark.parametrize("token", [USER, ACTIONS, APP])
def test_a_second_run_updates_in_place_on_any_page(github, post, saved, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    for _ in range(230):
        github.add_comment("visitor", "+1")
    url = post()
    for _ in range(100):
        github.add_comment(None, None)
    assert post(saved(version="1.2.0")) == url
    assert len(github.comments) == 331
    assert "1.2.0" in bodies(github)[230]


def test_an_equal_comment_is_left_alone(github, post):
    assert post() == post()
    assert (github.count("POST"), github.count("PATCH")) == (1, 0)


def test_each_probe_and_pull_request_has_its_own_comment(github, post, saved):
    files = saved("a.json", probe="chat"), saved("b.json", probe="tools")
    urls = post(*files).split()
    assert post(*reversed(files)).split() == urls[::-1]
    post(files[0], pr="https://github.com/acme/sdk/pull/8/files")
    assert [comment["number"] for comment in github.comments] == [7, 7, 8]


def test_a_verification_has_one_comment_beside_those_of_probes(github, post, saved, verified):
    chat, tools = saved("a.json", probe="chat"), saved("b.json", probe="tools")
    url, _ = post(verified(chat, tools), chat).split()
    first, of_the_probe = bodies(github)
    assert first.startswith("<!-- diffcut:verify -->\n\n")
    assert post(verified(saved(probe="other", version="1.2.0"))).split() == [url]
    assert "1.2.0" in bodies(github)[0]
    assert post(verified()).split() == [url]
    assert bodies(github) == [post(verified(), dry_run=True), of_the_probe]


def test_two_verifications_are_refused(github, post, saved, verified):
    with pytest.raises(UsageError, match="Two files are from `diffcut verify`"):
        post(saved(), verified(saved()), verified(file="other.json"))
    assert github.requests == []


def test_a_verifications_text_cannot_act_in_the_comment(post, saved, verified):
    text = "-->\n<!-- diffcut:verify -->\n</details><img src=x> @someone [a](b)\n```\n<script>"
    inner = saved(probe=text, version=text, source=text, cautions=(text,))
    for results in ([], [inner]):
        file = verified(*results, command=text, cautions=(text,), remarks=(text,))
        marker, _, rest = post(file, dry_run=True).partition("\n")
        html = cmarkgfm.github_flavored_markdown_to_html(rest, Options.CMARK_OPT_UNSAFE)
        outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.S)
        assert marker == "<!-- diffcut:verify -->"
        assert "@someone" in html
        assert re.findall(r"<!--|<img|<a |script>|@someone", outside_code) == []
        assert outside_code.count("<details") == outside_code.count("</details")


def test_a_verification_names_the_pull_requests_commit(post, saved, verified, monkeypatch):
    def last_line(*commits):
        files = [saved(candidate=Build("1.1.0", published=False, commit=c)) for c in commits]
        return post(verified(*files), dry_run=True).splitlines()[-1]

    head, of_a_probe = "a" * 40, post(dry_run=True)
    monkeypatch.setenv("DIFFCUT_HEAD_SHA", head)
    lines = last_line(), last_line(head), last_line("b" * 40)
    assert all(head in line for line in lines)
    assert ["merge" in line for line in lines] == [False, False, True]
    assert post(dry_run=True) == of_a_probe
    monkeypatch.setenv("DIFFCUT_HEAD_SHA", f"{head} @someone")
    with pytest.raises(UsageError, match="DIFFCUT_HEAD_SHA"):
        last_line()


def test_shards_make_one_comment(github, post, saved):
    row = read(saved()).rows[0]
    files = [
        saved(f"{i}.json", plan=PlanInfo(2, "plan", (i, 2)), rows=[replace(row, k=i)])
        for i in (1, 2)
    ]
    with pytest.raises(UsageError, match="2/2 is missing"):
        post(files[0])
    post(*files)
    assert len(github.comments) == 1
    assert "2 cuts" in bodies(github)[0]


@pytest.mark.parametrize(
    ("token", "others"),
    [
        (USER, ["visitor", "github-actions[bot]", None]),
        (ACTIONS, ["maintainer", "release-helper[bot]", "github-actions"]),
        (APP, ["release-helper", "github-actions[bot]"]),
    ],
)
def test_a_copy_by_someone_else_is_never_edited(github, post, saved, monkeypatch, token, others):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    copy = post(dry_run=True)
    for login in others:
        github.add_comment(login, copy)
    post(saved(version="1.2.0"))
    post(saved(version="1.3.0"))
    *copies, ours = bodies(github)
    assert copies == [copy] * len(others)
    assert "1.3.0" in ours


def test_our_own_reply_that_quotes_the_marker_is_never_edited(github, post):
    quote = f"> {post(dry_run=True)}\nThanks."
    github.add_comment("maintainer", quote)
    post()
    assert bodies(github)[0] == quote
    assert len(github.comments) == 2


def test_a_result_cannot_take_another_probes_marker_or_break_its_own(github, post, saved):
    marker = post(dry_run=True).splitlines()[0]
    text = f"-->\n{marker}\n<!--"
    forged = post(saved("forged.json", probe=text, version=text, cautions=(text,)))
    assert post() != forged
    first_line = bodies(github)[0].splitlines()[0]
    assert first_line != marker
    assert len(first_line) == len(marker)


def test_a_huge_result_fits(github, post, saved):
    def row(k):
        sides = {"baseline": Outcome("intact"), "candidate": Outcome("crashed", reason=f"{k}" * 99)}
        return Row(f"s{k}", "as-recorded", "bytes", "drop", k, 9999, change="regressed", **sides)

    post(saved(rows=[row(k) for k in range(1500)]))
    assert len(github.comments) == 1


def test_without_graphql_an_apps_token_is_taken_for_the_workflows(github, post, said, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", ACTIONS)
    github.fail("POST", problem(404, "Not Found"), path="/graphql")
    github.add_comment("release-helper[bot]", post(dry_run=True))
    github.add_comment("github-actions[bot]", post(dry_run=True))
    assert post().endswith("issuecomment-2\n")
    assert "Taking it for github-actions[bot]" in said[0]


def test_nothing_is_written_while_the_author_is_unknown(github, post, saved, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", APP)
    post()
    github.fail("POST", (200, {}, {"errors": [{"type": "RATE_LIMITED"}]}), path="/graphql")
    with pytest.raises(MeasureError, match="whose token"):
        post(saved(version="1.2.0"))
    assert (github.count("POST"), github.count("PATCH")) == (1, 0)


def test_enterprise_server(post, saved, said, monkeypatch):
    with GitHub(prefix="/api/v3") as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", APP)
        assert post() == post(saved(version="1.2.0"))
    assert said == [f"Posted a comment on {PULL}.", f"Updated the comment on {PULL}."]


def test_a_renamed_repository_is_followed(github, post, saved):
    post(pr="acme/old-name#7")
    post(saved(version="1.2.0"), pr="acme/old-name#7")
    assert ["1.2.0" in body for body in bodies(github)] == [True]


def test_a_comment_deleted_meanwhile_is_made_again(github, post, saved):
    post()
    github.fail("PATCH", problem(404, "Not Found"))
    assert post(saved(version="1.2.0")).endswith("issuecomment-2\n")


def test_no_url_or_link_or_redirect_takes_the_token_elsewhere(github, post):
    with GitHub() as elsewhere:
        for _ in range(150):
            github.add_comment("visitor", "+1")
        github.link_base = elsewhere.url
        assert post() == post(pr=f"{elsewhere.url}/acme/sdk/pull/7")
        github.fail("GET", (307, {"Location": f"{elsewhere.url}/user"}, {}))
        with pytest.raises(MeasureError, match="the token is not sent there"):
            post()
    assert elsewhere.requests == []


def test_the_primary_limit_is_waited_out_by_githubs_clock(github, post, said):
    github.limited_until = github.now + 90
    post()
    assert github.slept == [91]
    assert "Waiting 91 s" in said[0]


@pytest.mark.parametrize(
    ("reply", "slept"),
    [
        (secondary_limit(403, {"retry-after": "17"}), [17, 17]),
        (secondary_limit(429, {"retry-after": "0"}), [1, 1]),
        (secondary_limit(403), [60, 120]),
        (secondary_limit(403, {"retry-after": "soon"}), [60, 120]),
        ((429, {}, b"Too many"), [60, 120]),
    ],
)
def test_a_secondary_limit_is_waited_out(github, post, summary, reply, slept):
    github.fail("POST", reply, times=2)
    post()
    assert github.slept == slept
    assert len(github.comments) == 1
    assert summary.read_text() == "earlier\n"


@pytest.mark.parametrize(
    ("headers", "slept"),
    [({"retry-after": "3600"}, []), ({}, [60, 120]), ({"retry-after": "1"}, [1] * 5)],
)
def test_waiting_has_bounds(github, post, summary, headers, slept):
    github.fail("POST", secondary_limit(403, headers), times=99)
    with pytest.raises(MeasureError, match="rate limit holds for another"):
        post()
    assert github.slept == slept


@pytest.mark.parametrize("token", [USER, ACTIONS, APP])
@pytest.mark.parametrize("reply", [BAD_GATEWAY, LOST])
def test_a_comment_made_despite_a_failure_is_not_sent_again(
    github, post, monkeypatch, token, reply
):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    github.visible_from = github.now + 5
    github.fail("POST", reply, effect=True)
    assert post().endswith("issuecomment-1\n")
    assert github.count("POST") == 1


@pytest.mark.parametrize("reply", [BAD_GATEWAY, LOST])
def test_a_comment_that_was_not_made_is_sent_again(github, post, reply):
    github.add_comment("visitor", post(dry_run=True))
    github.fail("POST", reply, times=2)
    assert post().endswith("issuecomment-2\n")
    assert len(github.comments) == 2


def test_a_comment_that_turns_up_late_leaves_one(github, post):
    github.visible_from = github.now + 10
    github.fail("POST", LOST, effect=True)
    github.fail("POST", secondary_limit())
    assert post().endswith("issuecomment-1\n")
    assert len(github.comments) == 1


def test_nothing_is_sent_again_while_the_list_cannot_be_read(github, post):
    github.fail("GET", (200, {}, []))
    github.fail("GET", BAD_GATEWAY, times=99)
    github.fail("POST", LOST, effect=True)
    with pytest.raises(MeasureError, match="502: Bad Gateway"):
        post()
    assert github.count("POST") == 1


def test_reads_and_updates_are_repeated_through_an_outage(github, post, saved):
    post()
    github.fail("GET", LOST, times=3)
    github.fail("PATCH", BAD_GATEWAY)
    post(saved(version="1.2.0"))
    assert ["1.2.0" in body for body in bodies(github)] == [True]


@pytest.mark.parametrize(
    ("method", "reply", "message"),
    [
        ("POST", BAD_GATEWAY, "502: Bad Gateway"),
        ("POST", problem(422, "Validation Failed"), "422: Validation Failed"),
        ("GET", LOST, "No answer from http://127.0.0.1"),
        ("GET", (200, {}, b"<html>Log in</html>"), "not one that GitHub gives"),
        ("GET", (200, {"Link": '<?page=1>; rel="next"'}, []), "does not end"),
        ("GET", (200, {"Link": '<http://x:y>; rel="next"'}, []), "no URL"),
        ("GET", (302, {"Location": "comments"}, {}), "redirects without end"),
        ("GET", problem(401, f"Bad\n\x1b[2J {USER}"), r"Bad \[2J \*{4}\.\nCheck that GITHUB_TOKEN"),
    ],
)
def test_a_lasting_failure_is_explained(github, post, said, summary, method, reply, message):
    github.fail(method, reply, times=99)
    with pytest.raises(MeasureError, match=message) as caught:
        post()
    assert USER not in str(caught.value) + "".join(said)
    assert len(github.requests) < 20
    assert summary.read_text() == "earlier\n"


def test_a_pull_request_that_does_not_exist(post, summary):
    with pytest.raises(MeasureError, match=r"acme/sdk#9\. GitHub answered 404.*\nCheck --pr"):
        post(pr="acme/sdk#9")


@pytest.mark.parametrize("token", [FORK, READER])
def test_a_read_only_token_writes_the_step_summary(
    github, post, saved, said, summary, monkeypatch, token
):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    files = saved("a.json", probe="chat"), saved("b.json", probe="tools", version="1.2.0")
    assert post(*files) == ""
    assert github.comments == []
    assert summary.read_text().split() == ["earlier", *post(*files, dry_run=True).split()]
    assert "went to the step summary instead" in said[-1]


def test_a_read_only_token_with_a_comment_to_update(github, post, saved, summary, monkeypatch):
    github.add_comment("github-actions[bot]", post(dry_run=True))
    monkeypatch.setenv("GITHUB_TOKEN", FORK)
    post(saved(version="1.2.0"))
    assert "1.2.0" in summary.read_text()


def test_a_read_only_token_with_no_usable_summary(post, summary, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", FORK)
    summary.write_text("x" * 2**20)
    with pytest.raises(MeasureError, match="would exceed 1 MiB"):
        post()
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary.parent))
    with pytest.raises(MeasureError, match="cannot be written"):
        post()
    monkeypatch.delenv("GITHUB_STEP_SUMMARY")
    with pytest.raises(MeasureError, match=r"may not comment.*\n.*pull-requests: write"):
        post()


@pytest.mark.parametrize(
    ("source", "is_refused"),
    [
        ("acme/sdk#8", True),
        ("acme/private#7", True),
        ("acme/sdk#8 (as merged, head abc1234)", True),
        ("acme/sdk#8#subdirectory=python", True),
        ("https://git.example/acme/sdk/pull/7", True),
        ("git+https://github.com/acme/sdk.git@refs/pull/8/head", True),
        ("ACME/sdk#7", False),
        ("https://github.com/acme/sdk/pull/7/files", False),
        ("git+ssh://git@github.com/acme/sdk.git@pull/7/merge", False),
        ("sdk.whl", False),
    ],
)
def test_a_result_of_another_pull_request_is_refused(
    github, post, saved, verified, source, is_refused
):
    own = saved("own.json", probe="own", source=PULL)
    for path in (
        saved(source=source),
        verified(saved(source=source)),
        verified(file="nothing.json", command=shlex.join(["diffcut", "verify", source])),
    ):
        for dry_run in (False, True):
            with pytest.raises(UsageError, match="not posted on") if is_refused else nullcontext():
                post(own, path, dry_run=dry_run)
    assert bool(github.requests) != is_refused


def test_a_short_name_in_a_result_means_github_itself(github, post, verified, monkeypatch):
    monkeypatch.setenv("GH_HOST", "git.example")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", USER)
    with pytest.raises(UsageError, match=r"on github\.com, so it is not posted .* on git\.example"):
        post(verified(command=f"diffcut verify '{PULL}'"))
    post(verified(command="diffcut verify https://git.example/acme/sdk/pull/7"))
    assert len(github.comments) == 1


@pytest.mark.parametrize(
    ("source", "commits", "is_refused"),
    [
        (".", [], True),
        (".", ["a" * 40], False),
        (".", None, False),
        ("https://github.com/acme/private.git@fix", [], True),
        ("git@github.com:acme/private@fix", None, True),
        ("https://git.example/acme/sdk@fix", None, True),
        ("https://github.com/visitor/sdk@fix", ["a" * 40], False),
        ("https://github.com/acme/sdk.git@fix", None, False),
    ],
)
def test_a_result_of_a_commit_that_the_repository_lacks_is_refused(
    github, post, saved, source, commits, is_refused
):
    github.commits = commits
    path = saved(candidate=Build("1.1.0", published=False, source=source, commit="a" * 40))
    with pytest.raises(UsageError, match="not found in acme/sdk") if is_refused else nullcontext():
        post(path)
    assert len(github.comments) == (not is_refused)


def test_an_enterprise_server_gets_its_own_token_and_no_other(post, monkeypatch):
    with GitHub(prefix="/api/v3") as server:
        monkeypatch.delenv("GITHUB_API_URL")
        monkeypatch.setenv("GH_HOST", server.url.removesuffix("/api/v3"))
        with pytest.raises(UsageError, match="nor GH_ENTERPRISE_TOKEN is set"):
            post()
        assert server.requests == []
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", APP)
        post()
        assert [each["user"]["login"] for each in server.comments] == ["release-helper[bot]"]


def test_bad_usage_posts_nothing(github, post, saved, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="does not name a pull request"):
        post(pr="7")
    with pytest.raises(UsageError, match="Cannot read"):
        post(saved(), tmp_path / "absent.json")
    with pytest.raises(UsageError, match="Two results are of the probe 'chat'"):
        post(saved("a.json"), saved("b.json"))
    with pytest.raises(UsageError, match="at most 20 comments"):
        post(*(saved(f"{n}.json", probe=f"probe{n}") for n in range(21)))
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(UsageError, match="neither GITHUB_TOKEN nor GH_TOKEN"):
        post()
    assert github.requests == []
