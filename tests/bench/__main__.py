import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from rig.common import MIB
from rig.minio import Minio

from . import ingest_rows, sct_rows, sftp_rows, watch_rows  # noqa: F401
from .contenders import LONGEST_RUN_SECONDS, Result
from .rows import ROWS
from .site import Site, link

# A contender that is this many times slower than hourfs gains nothing from more runs.
HOPELESS = 5


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Times hourfs and its peers."
    )
    names = [row.name for row in ROWS]
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--profile", choices=["lan", "wan"], help="only this one")
    parser.add_argument("--scheme", choices=["http", "https"], help="every row over this one")
    parser.add_argument("--only", nargs="+", metavar="CONTENDER", help="only these")
    parser.add_argument("--runs", type=int, default=3, help="the median run is shown [3]")
    parser.add_argument("--dir", default="/dev/shm", help="for data; needs 15 GiB [/dev/shm]")
    parser.add_argument("--md5", action="store_true", help="leave MinIO's MD5 pass on")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"no such row: {', '.join(unknown)}")
    return arguments


def measure(contenders, runs):
    """Contenders take turns, so that a slow minute of the machine falls on all of them."""
    results = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            done, ours = results[name], results.get("hourfs")
            if done and ours and done[0].seconds > max(HOPELESS * ours[0].seconds, 20):
                continue
            try:
                done.append(run())
            except subprocess.TimeoutExpired:
                done.append(Result(float("inf")))
    medians = {}
    for name, done in results.items():
        middle = statistics.median_low(result.seconds for result in done)
        medians[name] = next(result for result in done if result.seconds == middle)
    return medians


def show(row, site, results):
    ours = results.get("hourfs")
    for name, result in results.items():
        finished = result.seconds != float("inf")
        seconds = result.seconds if finished else LONGEST_RUN_SECONDS
        more = "" if finished else ">"
        compared = ours and result is not ours
        cells = [
            f"{more}{seconds:.2f}",
            "" if result.cpu is None else f"{result.cpu:.2f}",
            f"{result.memory / MIB:.0f}" if result.memory else "",
            result.requests or "",
            f"{more}{seconds / ours.seconds:.2f}x" if compared else "",
            f"{result.cpu / ours.cpu:.1f}x" if compared and result.cpu and ours.cpu else "",
        ]
        print_line(row.name, site, name, *cells)


def print_line(row, site, name, *cells):
    print(f"{row:11}{str(site):11}{name:14}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def run_rows(arguments, server, scratch):
    for row in ROWS:
        if arguments.rows and row.name not in arguments.rows:
            continue
        if server.certificate and not (row.https or arguments.scheme):
            continue
        print(f"\n# {row.title}")
        for profile in row.profiles:
            if arguments.profile not in (None, profile):
                continue
            with link(profile, server.port) as port, contextlib.ExitStack() as stack:
                site = Site(server, profile, port, scratch)
                stack.push(site.stack)
                contenders = {
                    name: run
                    for name, run in row.contenders(site).items()
                    if not arguments.only or name in arguments.only
                }
                show(row, site, measure(contenders, min(arguments.runs, row.most_runs)))


def main():
    arguments = parse_arguments()
    print(f"{os.cpu_count()} cores, median of {arguments.runs}. Ratios are peer / hourfs.")
    print_line("row", "profile", "contender", "wall s", "CPU s", "MiB", "requests", "wall", "CPU")
    flags = [] if arguments.md5 else ["--no-compat"]
    with tempfile.TemporaryDirectory(prefix="hourfs-bench-", dir=arguments.dir) as scratch:
        for scheme in [arguments.scheme] if arguments.scheme else ["http", "https"]:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                with Minio(folder, tls=scheme == "https", flags=flags) as server:
                    run_rows(arguments, server, Path(scratch))


main()
