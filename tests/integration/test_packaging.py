import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mabsa_tf
from mabsa_tf.preprocessing.parsing import DependencyParser
from mabsa_tf.utils import optional

ROOT = Path(__file__).parents[2]


def test_wheel_contains_every_file_of_the_package_and_no_other(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "mabsa_tf", source / "mabsa_tf", ignore=shutil.ignore_patterns("__pycache__"))
    expected = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    shutil.copytree(ROOT / "experiments", source / "experiments")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


def test_missing_dependency_is_named_with_its_install_command(run_cli, monkeypatch):
    with pytest.raises(mabsa_tf.MabsaError, match=r"python\S* -m spacy download en_core_web_lg$"):
        DependencyParser("en_core_web_lg")
    monkeypatch.setattr(optional, "find_spec", lambda _: None)
    code, _, stderr = run_cli("serve", "anywhere")
    assert (code, "-m pip install 'fastapi>=" in stderr, "ray" in stderr.partition("install")[2]) == (1, True, False)
