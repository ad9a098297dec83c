"""Builds each fuzz target with libFuzzer and the sanitizers, and gives it a short, seeded run.
HOURFS_FUZZ_RUNS makes that longer."""

import os
import subprocess

import pytest
from rig.common import ROOT
from rig.listing_mock import page

BUFFERS = ["core/buffer.c", "core/budget.c", "core/io.c", "core/object.c"]
TARGETS = {
    "csv": (
        ["core/log.c", *(f"tools/watch/{name}.c" for name in ("csv", "csv_layout", "csv_scan"))],
        [b'\0\xef\xbb\xbf"a",b\r\n1,"x ""y""\r\nz"\r\n', b"\2sep=;\nTitle\n\na;b;c\n1;2;3\n"],
    ),
    "listing": (
        ["s3/page.c", "s3/xml.c", "core/log.c", "core/object.c"],
        [page(["a b", "c"], ["d/"], token="next").body],
    ),
    "partition": (
        ["core/partition.c", "core/object.c"],
        [b"year=%Y/month=%m/day=%d/hour=%H\0a/year=2027/month=01/day=02/hour=06/b"],
    ),
    "profile": (
        ["s3/profile.c", "core/io.c", "core/object.c"],
        [b"[profile work]\nservices = s\n[services s]\ns3 =\n  a = b\n[work]\nc: d\n"],
    ),
    "parquet_footer": (
        ["tools/watch/footer.c"],
        [b"\x15\2\x19\x2c\x48\1r\x15\2\0\x15\4\x38\1t\x6c\x8c\x11\x1c\x3c\0\0\0\0\0\0"],
    ),
    "sftp_reply": (
        ["sftp/wire.c", *BUFFERS],
        [b"\x68\0\0\0\1\0\0\0\1\0\0\0\1a\0\0\0\0\x80\0\0\x0f" + bytes(32), b"\x65" + bytes(16)],
    ),
}


@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(target, tmp_path):
    sources, seeds = TARGETS[target]
    libraries = ["glib-2.0", "libisal", "expat"]
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *libraries])
    build = ["clang", "-g", "-O1", "-D_GNU_SOURCE", "-I.", "-fsanitize=fuzzer,address,undefined"]
    build += ["-fno-sanitize-recover=all", f"tests/fuzz/{target}.c", "core/error.c", *sources]
    subprocess.run([*build, "-o", tmp_path / target, *flags.split()], cwd=ROOT, check=True)
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (tmp_path / "corpus" / str(number)).write_bytes(seed)
    runs = os.environ.get("HOURFS_FUZZ_RUNS", "100000")
    command = [tmp_path / target, "-seed=1", f"-runs={runs}", "-malloc_limit_mb=64", "corpus"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0 and f"Done {runs} runs" in result.stderr, result.stderr[-3000:]
