"""Runs hourfs watch, and writes Parquet files for it."""

import decimal
import json
import subprocess

from .common import HOURFS, ROOT

ARROW_PYTHON = ROOT / ".tools/arrow/bin/python"
FILE = "__datacater_file_name"


def parse(lines):
    """Keeps every digit of a number."""
    return [json.loads(line, parse_float=decimal.Decimal) for line in lines.splitlines()]


def with_arrow(script, folder):
    """pyarrow has a Python of its own."""
    start = "import datetime as dt, pyarrow as pa, pyarrow.parquet as pq\n"
    start += "from decimal import Decimal\n"
    subprocess.run([ARROW_PYTHON, "-c", start + script], cwd=folder, check=True)


class Watch:
    def __init__(self, source, endpoint, env):
        self.source, self.endpoint, self.env, self.runs = source, endpoint, dict(env), []

    def start(self, *options, settle=0, **arguments):
        command = [HOURFS, "watch", self.source, "--endpoint", self.endpoint, f"--settle={settle}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **arguments}
        self.runs.append(subprocess.Popen([*command, *options], env=self.env, **pipes))
        return self.runs[-1]

    def __call__(self, *options, status=0, **more):
        """Looks once, and gives the records."""
        run = self.start("--once", *options, **more)
        out, said = run.communicate(timeout=150)
        self.said = said.decode(errors="replace")
        assert run.returncode == status, self.said
        return parse(out)

    def rows(self, *options, **more):
        """The records without their files' names."""
        records = self(*options, **more)
        return [{name: value for name, value in row.items() if name != FILE} for row in records]

    def files(self, *options, **more):
        return [record[FILE] for record in self(*options, **more)]

    def stop(self):
        for run in self.runs:
            run.kill()
            run.wait()
