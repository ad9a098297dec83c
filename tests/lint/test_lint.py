"""The linters. The compiler's warnings fail the package's build, in e2e/test_install.py."""

import re
import subprocess

import pytest
from rig.common import BUILD, ROOT

MAY_INCLUDE = {
    "core": {"core"},
    "s3": {"core", "s3"},
    "sftp": {"core", "sftp"},
    "fs": {"core", "fs"},
    "tools": {"core", "s3", "sftp", "fs", "tools"},
}


def files(folders, pattern):
    found = sorted(path for folder in folders for path in (ROOT / folder).rglob(pattern))
    assert found
    return found


def check(*command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_clang_format():
    check("clang-format", "--dry-run", "--Werror", *files([*MAY_INCLUDE, "tests"], "*.[ch]"))


@pytest.mark.parametrize(
    "source", [str(path.relative_to(ROOT)) for path in files([*MAY_INCLUDE, "tests"], "*.c")]
)
def test_clang_tidy(source):
    check("clang-tidy", "--quiet", "-p", BUILD, source)


def test_shellcheck():
    shell = re.compile(r"#!.*sh\n|# shellcheck shell=")
    packaged = [
        path
        for path in files(["packaging"], "*")
        if path.is_file() and shell.match(path.read_text())
    ]
    check("shellcheck", "--external-sources", *files(["scripts", ".ci"], "*"), *packaged)


def test_flake8():
    check("/usr/bin/python3", "-m", "flake8", "tests")


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_point_one_way(folder):
    for path in files([folder], "*.[ch]"):
        assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= MAY_INCLUDE[folder], path
