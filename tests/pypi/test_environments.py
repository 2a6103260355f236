from pathlib import Path

from diffcut._probe.probe import Probe
from support.pypi_steps import install, output_of, recipe_for


def test_read_back_lists_code_and_data_and_runs_nothing(pypi, registry, tmp_path):
    ran = tmp_path / "ran"
    files = {
        "sdk/__init__.py": "",
        "sdk/data.json": "{}",
        "sdk/deleted.py": "",
        "sdk.pth": f"import pathlib; pathlib.Path({str(ran)!r}).touch()",
        "my_sdk-1.0.data/scripts/tool": "#!python\n",
    }
    registry.publish("My_SDK", "1.0", files)
    folder = install(pypi, recipe_for(pypi, "my-sdk", "1.0"), tmp_path)
    Path(output_of(folder, "import sdk.deleted as it; print(it.__file__)")).unlink()
    ran.unlink()
    (installed,) = pypi.read_back(folder)
    assert (installed.name, installed.version) == ("my-sdk", "1.0")
    assert installed.root.name == "site-packages"
    assert installed.files == ("sdk.pth", "sdk/__init__.py", "sdk/data.json")
    assert not ran.exists()


def test_a_probe_named_after_its_sdk_cannot_shadow_it(pypi, tmp_path):
    probe = tmp_path / "probes/openai.py"
    read = Probe("openai", probe, "# é", "pypi", "openai", ())
    launch = pypi.launch(tmp_path / "env", pypi.interpreter({}), read, tmp_path / "copy")
    python, _, _, copy, original = map(Path, launch.argv)
    assert (python, original) == (tmp_path / "env/bin/python", probe)
    assert copy.read_text(encoding="utf-8") == "# é"
    assert not copy.stem.isidentifier()
