"""scripts/demo, as the README tells users to run it."""

import re
import shutil
import subprocess
from pathlib import Path

from rig.common import ROOT, is_mounted


def demo(script, env, *arguments):
    result = subprocess.run([script, *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("reads the same bytes from") == 5
    assert result.stdout.count("\nsent regions.csv") == 1
    assert result.stdout.count('COPY "sales"."orders" FROM') == 1
    assert result.stdout.count('"__op":"insert"') == result.stdout.count('"__op":"update"') == 1
    return result


def test_the_demo_can_stay_and_be_stopped(env, work):
    shown = demo(ROOT / "scripts/demo", {**env, "TMPDIR": str(work)}, "--keep").stdout
    lake, stop = re.search(r"stays at (.*)\nTo end it: (.*)", shown).groups()
    try:
        assert "s5cmd reads" in shown and Path(lake, "orders.csv").read_text().startswith("id,")
    finally:
        subprocess.run([stop], check=True)
    assert not is_mounted(lake) and list(work.iterdir()) == []


def test_without_minio_the_demo_uses_a_folder_and_says_so(env, work):
    shutil.copytree(ROOT / "scripts", work / "scripts")
    (work / "scripts/build").write_text("#!/bin/sh\n")
    (work / "build").symlink_to(ROOT / "build")
    for folder in ("bin", "tmp"):
        (work / folder).mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name != "minio":
            (work / "bin" / program.name).symlink_to(program)
    bare = {**env, "PATH": str(work / "bin"), "TMPDIR": str(work / "tmp")}
    assert "local folder (file://)" in demo(work / "scripts/demo", bare).stderr
    assert list((work / "tmp").iterdir()) == []
