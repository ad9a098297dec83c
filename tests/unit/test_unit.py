"""Runs each case of the C test programs."""

import subprocess

import pytest
from rig.common import BUILD


def cases(program):
    listing = subprocess.run([BUILD / "tests" / program, "-l"], capture_output=True, check=True)
    names = [line for line in listing.stdout.decode().splitlines() if line.startswith("/")]
    assert names
    return names


def run(program, case, *arguments, env=None):
    command = [BUILD / "tests" / program, "-p", case, *arguments]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and f"ok 1 {case}" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize(
    "program, case",
    [(name, case) for name in ("core_test", "draft_test", "s3_test") for case in cases(name)],
)
def test_unit(program, case):
    run(program, case)


@pytest.mark.parametrize("case", cases("store_contract"))
@pytest.mark.parametrize("store", ["local", "bucket", "prefix"])
def test_store_contract(store, case, minio, env, tmp_path):
    url = f"file://{tmp_path}" if store == "local" else minio.bucket().url
    url += "/some prefix/deep" if store == "prefix" else ""
    run("store_contract", case, url, "--endpoint", minio.url, env=env)
