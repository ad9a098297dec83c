"""Runs a test on the build that HOURFS_SANITIZED names, and fails it on a report from any of its
processes, a daemon's too."""

import contextlib
import os
from unittest import mock

from .common import ROOT, Built


@contextlib.contextmanager
def sanitized(reports):
    log = f"log_path={reports}/report"
    settings = {
        # The leak check at exit cannot run under strace, nor in a daemon that is killed.
        "ASAN_OPTIONS": f"{log}:detect_leaks=0",
        "UBSAN_OPTIONS": f"{log}:print_stacktrace=1:halt_on_error=1",
        "TSAN_OPTIONS": f"{log}:exitcode=0:suppressions={ROOT}/tests/rig/thread_sanitizer.supp",
        "G_SLICE": "always-malloc",
        # A sanitizer's dlopen has another $ORIGIN.
        "HOURFS_DUCKDB": f"{ROOT}/.tools/duckdb/lib/libduckdb.so",
    }
    folder = os.environ["HOURFS_SANITIZED"]
    with mock.patch.dict(os.environ, settings), mock.patch.object(Built, "folder", folder):
        yield
    said = [report.read_text(errors="replace") for report in reports.iterdir()]
    assert not said, "".join(said)
