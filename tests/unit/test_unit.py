"""Runs each case of the C test programs."""

import subprocess

import pytest
from rig.common import Built


def cases(program):
    listing = subprocess.run([Built(f"tests/{program}"), "-l"], capture_output=True, check=True)
    names = [line for line in listing.stdout.decode().splitlines() if line.startswith("/")]
    assert names
    return names


def run(program, case, *arguments, env=None):
    command = [Built(f"tests/{program}"), "-p", case, *arguments]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and f"ok 1 {case}" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize(
    "program, case",
    [(name, case) for name in ("core_test", "draft_test", "s3_test") for case in cases(name)],
)
def test_unit(program, case):
    run(program, case)


def contract_without(group):
    return [case for case in cases("store_contract") if not case.startswith(f"/{group}/")]


@pytest.mark.parametrize("case", cases("store_contract"))
def test_local_store(case, env, tmp_path):
    run("store_contract", case, f"file://{tmp_path}", env=env)


@pytest.mark.parametrize("case", contract_without("folders"))
@pytest.mark.parametrize("prefix", ["", "/some prefix/deep"])
def test_s3_store(prefix, case, minio, env):
    run("store_contract", case, minio.bucket().url + prefix, "--endpoint", minio.url, env=env)


@pytest.mark.parametrize("case", contract_without("objects"))
@pytest.mark.parametrize("partner", ["openssh", "proftpd", "scripted"], indirect=True)
def test_sftp_store(partner, case, env):
    run("store_contract", case, partner.url, *partner.options, env=env)
