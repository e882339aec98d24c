"""What users install works, in a bare environment outside the clone. These tests download packages."""

import os
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

MAIN_JOB = """
import importlib.util, pathlib, sys
import numpy as np
import tfrcodec as tfr

assert pathlib.Path(tfr.__file__).is_relative_to(sys.prefix)
assert not any(map(importlib.util.find_spec, ["tensorflow", "torch", "pyarrow", "pandas", "PIL", "fsspec"]))
tfr.write("data.tfrecord", {"data": np.array([[0.5, 1], [2, 3]]), "label": [7, -8]})
columns = tfr.read("data.tfrecord")
print(columns["data"].tolist(), columns["label"].tolist(), tfr.Dataset("data.tfrecord")[1]["label"])
"""


class Environment:
    """A new virtual environment. Its programs run in `folder`, with no way to import from the clone."""

    def __init__(self, folder, *requirements):
        self.folder = folder
        venv.create(folder / "venv", with_pip=True, symlinks=os.name != "nt")
        self.run("python", "-m", "pip", "install", "--quiet", *requirements)

    def run(self, name, *arguments):
        program = self.folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / name
        variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        result = subprocess.run(
            [program, *arguments], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that a file missing from either is noticed."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(program):
    """The last commit, which is what others would get."""
    program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    return f"git+{ROOT.as_uri()}"


def test_the_wheel_is_pure_and_holds_the_whole_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "tfrcodec").rglob("*") if path.is_file() and path.suffix != ".pyc"]

    assert wheel.name.endswith("-py3-none-any.whl")
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}
    assert "tfrcodec/py.typed" in packed


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_a_bare_install_does_the_main_job_with_no_tensorflow(origin, request, tmp_path):
    bare = Environment(tmp_path, request.getfixturevalue(origin))

    assert bare.run("python", "-c", MAIN_JOB).strip() == "[[0.5, 1.0], [2.0, 3.0]] [7, -8] -8"
    assert bare.run("tfrcodec", "count", "data.tfrecord").strip() == "2"
    assert "-8" in bare.run("tfrcodec", "head", "data.tfrecord")
    assert "float32" in bare.run("python", "-m", "tfrcodec", "schema", "data.tfrecord")
    # The list of commands imports each of them, so none may need an extra just to load.
    assert "convert" in bare.run("tfrcodec", "--help")


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the oldest dependencies go with the oldest Python")
def test_the_core_tests_pass_on_the_oldest_declared_dependencies(wheel, tmp_path):
    declared = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["image"]
    oldest = [requirement.replace(">=", "==") for requirement in declared]
    assert all("==" in requirement for requirement in oldest)
    old = Environment(tmp_path, wheel, *oldest, "pytest", "pytest-timeout", "hypothesis")

    assert " passed" in old.run(
        "python", "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests" / "core"
    )
