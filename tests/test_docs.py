"""The manual says what the program does."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from diffcut._commands.options import SPECS
from diffcut._probe import header
from support import pypi_registry
from support.kit import DIFFCUT, run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "envs" / "README.md"]
FROZEN = ["--as-of", "2026-12-24", "--allow-stale"]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_code_names_only_pages_that_exist():
    files = [ROOT / "action.yml", *ROOT.glob("diffcut/**/*.py"), *ROOT.glob("envs/*.py")]
    named = {name for it in files for name in re.findall(r"docs/[\w-]+\.md", it.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_reference_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    assert text("reference.md") == page, "Run: python docs/make_reference.py"


@pytest.mark.parametrize("command", ["verify", "compare", "sweep", "bisect", "check", "report"])
def test_help_lists_a_dozen_options_and_help_all_every_one(command):
    brief, whole = (
        set(re.findall(r"(?m)^  (--[\w-]+)", run(command, flag).stdout))
        for flag in ("--help", "--help-all")
    )
    specs = [it for it in SPECS.values() if command in it.commands]
    assert {it.flag for it in specs if it.is_common} <= brief
    assert len(brief - {"--help-all"}) <= 12
    assert {it.flag for it in specs} | (brief - {"--help-all"}) <= whole
    assert ("--help-all" in brief) == bool(whole - brief)


def test_every_option_and_header_key_is_documented():
    assert [it.flag for it in SPECS.values() if f"`{it.flag}" not in text("reference.md")] == []
    assert [name for name, key in header.KEYS.items() if not key.meaning] == []


def part_of_the_guide(title):
    return text("guide.md").partition(f"\n## {title}")[2].partition("\n## ")[0]


def commands(part):
    return [shlex.split(line)[1:] for block in blocks(part, "sh") for line in block.splitlines()]


def assert_quotes(part, report):
    quoted = re.findall(r"(?m)^> (.+)", part)
    assert quoted
    assert [line for line in quoted if line.split(" (latest)")[0] not in report] == []


@pytest.mark.real
def test_the_guide_leads_from_no_files_to_a_script_that_a_fix_passes(tmp_path):
    part = part_of_the_guide("Report a bug")
    new, sweep, repro, _ = commands(part)
    assert run(*new, cwd=tmp_path).returncode == 0
    swept = run(*sweep, "--build=3.12.0", "--format=markdown", *FROZEN, cwd=tmp_path)
    assert_quotes(part, swept.stdout)
    assert (swept.returncode, run(*repro, cwd=tmp_path).returncode) == (1, 0)

    tool, python = uv.find_uv_bin(), tmp_path / "env/bin/python"
    subprocess.run([tool, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    install = [
        tool,
        "pip",
        "install",
        "-q",
        "--python",
        python,
        "--link-mode=copy",
        "-r",
        "repro.py",
    ]
    subprocess.run(install, cwd=tmp_path, check=True)
    assert subprocess.run([python, "repro.py"], cwd=tmp_path).returncode == 1
    [client] = tmp_path.glob("env/lib/*/site-packages/google/genai/_api_client.py")
    skip_comments = r"\1if line.startswith(':'):\n\1  continue\n\g<0>"
    client.write_text(
        re.sub(r"( +)if line.startswith\('data: '\)", skip_comments, client.read_text())
    )
    assert subprocess.run([python, "repro.py"], cwd=tmp_path).returncode == 0


MY_SDK = """\
import json, time, urllib.request

def stream(url, timeout):
    for line in urllib.request.urlopen(url, timeout=timeout):
        if line.startswith(b"data: [DONE]"):
            return
        if line.startswith(b"data: "):
            chunk = json.loads(line[6:])
            if "error" in chunk:
                return
            yield chunk
    raise EOFError("cut short")
"""


@pytest.mark.slow
def test_the_guide_leads_to_a_check_that_a_regression_fails(tmp_path):
    part, folder = part_of_the_guide("Guard a repository"), tmp_path / "repo"
    new, sweep, verify = commands(part)
    settings, accepted = blocks(part, "toml")
    pypi_registry.write_project(folder, "my-sdk", "0.1", {"my_sdk.py": MY_SDK})
    assert run(*new, cwd=folder).returncode == 0
    (folder / "probes/chat.py").write_text(*blocks(part, "python"))
    (folder / ".gitignore").write_text("diffcut.toml\n")
    with pypi_registry.Registry(tmp_path / "registry") as registry:
        settings += f'unpublished = true\nindex-url = "{registry.url}"\n'
        for project, code in ((settings, 1), (settings + accepted, 0)):
            (folder / "diffcut.toml").write_text(project)
            done = run(*sweep, cwd=folder)
            assert done.returncode == code, done.stdout + done.stderr
        identity = "-c user.name=Test -c user.email=test@example.invalid"
        for words in ("init -q", "add -A", f"{identity} commit -qm Start"):
            subprocess.run(["git", *words.split()], cwd=folder, check=True)
        (folder / "my_sdk.py").write_text(
            MY_SDK.replace('raise EOFError("cut short")', "time.sleep(timeout)")
        )
        assert run(*sweep, "--timeout=0.5", cwd=folder).returncode == 1
        assert run(*verify, "--timeout=0.5", "--budget=0", cwd=folder).stdout.startswith("Adds ")


@pytest.mark.real
def test_the_guide_shows_what_an_upgrade_does_to_an_application(tmp_path):
    part = part_of_the_guide("Check your application")
    (tmp_path / "app").mkdir()
    names = "app/client.py", "app/chat.py", "upgrade.py"
    for name, code in zip(names, blocks(part, "python"), strict=True):
        (tmp_path / name).write_text(code)
    [compare] = commands(part)
    compare[compare.index("latest")] = "3.76.1"
    report = run(*compare, "--format=markdown", *FROZEN, cwd=tmp_path).stdout
    assert_quotes(part, report)


@pytest.mark.real
def test_the_readmes_first_command_gives_the_comment_that_it_shows(tmp_path):
    readme = PAGES[0].read_text("utf-8")
    words = shlex.split(
        blocks(readme, "sh")[0].rpartition("/diffcut ")[2].replace("latest", "0.4.3")
    )
    report = subprocess.check_output([*DIFFCUT, *words, *FROZEN], cwd=tmp_path, text=True)
    first, *lines, folded = re.findall(r"(?m)^> (.+)", readme.partition("\nThat is the")[0])
    assert report.startswith(first.removesuffix(" (latest)"))
    assert [line for line in (*lines, *folded.split("▸ ")) if line.strip() not in report] == []


@pytest.mark.real
def test_the_javascript_example_runs(tmp_path):
    (tmp_path / "probe.mjs").write_text(*blocks(text("probes.md"), "js"))
    (tmp_path / "hello.sse").write_text("data: 1\n\ndata: 2\n\n")
    argv = [*DIFFCUT, "sweep", "probe.mjs", "--build", "4.1.3", *FROZEN]
    assert "No defect" in subprocess.check_output(argv, cwd=tmp_path, text=True)


@pytest.mark.real
def test_the_grpc_example_runs(tmp_path):
    (tmp_path / "probe.py").write_text(*blocks(text("probes.md"), "python"))
    argv = [*DIFFCUT, "sweep", "probe.py", "--build", "1.86.1", *FROZEN, "--as-of", "2027-01-01"]
    assert "No defect" in subprocess.check_output(argv, cwd=tmp_path, text=True)
