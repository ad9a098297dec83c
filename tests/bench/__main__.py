import argparse
import contextlib
import fnmatch
import math
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from rig.common import MIB
from rig.minio import Minio

from . import sftp_rows, ingest_rows, sct_rows, watch_rows, chores  # noqa: F401
from .contenders import Result, is_peer
from .page import FIGURE_COLUMN, NAME_COLUMNS, publish
from .rows import ROWS
from .site import LONGEST_RUN_SECONDS, Site, link

# A peer is cut off after so many seconds, once it has also taken so many times as long as hourfs,
# or longer than a peer before it.
HOPELESS_SECONDS, HOPELESS_FACTOR = 20, 6
# A contender that has had this long is not run again.
ENOUGH_SECONDS = 6


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Times hourfs and its peers."
    )
    names = [row.name for row in ROWS]
    parser.add_argument(
        "rows", nargs="*", help=f"any of {', '.join(names)}, or patterns; all by default"
    )
    parser.add_argument("--profile", choices=["lan", "wan", "far"], help="only this one")
    parser.add_argument("--scheme", choices=["http", "https"], help="every row over this one")
    parser.add_argument("--only", nargs="+", metavar="CONTENDER", help="only these")
    parser.add_argument("--runs", type=int, default=3, help="at most; the median is shown [3]")
    parser.add_argument("--dir", default="/dev/shm", help="for data; needs 15 GiB [/dev/shm]")
    parser.add_argument("--md5", action="store_true", help="leave MinIO's MD5 pass on")
    parser.add_argument(
        "--publish", type=Path, metavar="FILE", help="only put the output of a run into the docs"
    )
    arguments = parser.parse_args()
    if unknown := [given for given in arguments.rows if not fnmatch.filter(names, given)]:
        parser.error(f"no such row: {', '.join(unknown)}")
    arguments.rows = [name for given in arguments.rows for name in fnmatch.filter(names, given)]
    return arguments


def patience_with(name, results):
    if name.startswith("hourfs") or not results.get("hourfs"):
        return LONGEST_RUN_SECONDS
    limits = [HOPELESS_FACTOR * results["hourfs"][0].seconds]
    limits += [done[0].seconds for peer, done in results.items() if done and is_peer(peer)]
    return max(HOPELESS_SECONDS, math.ceil(min(limits)))


def measure(site, contenders, runs):
    """Contenders take turns, so that a slow minute of the machine falls on all of them."""
    results = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            done = results[name]
            if sum(result.seconds for result in done) > ENOUGH_SECONDS:
                continue
            site.patience = patience_with(name, results)
            try:
                done.append(run())
            except subprocess.TimeoutExpired as late:
                done.append(Result(late.timeout, cut_off=True))
    medians = {}
    for name, done in results.items():
        middle = statistics.median_low(result.seconds for result in done)
        medians[name] = next(result for result in done if result.seconds == middle)
    return medians


def show(row, site, results):
    ours = results.get("hourfs")
    for name, result in results.items():
        seconds, more = result.seconds, ">" * result.cut_off
        compared = ours and result is not ours
        cells = [
            f"{more}{seconds:.2f}",
            "" if result.cpu is None else f"{result.cpu:.2f}",
            f"{result.memory / MIB:.0f}" if result.memory else "",
            result.requests or "",
            "" if result.busy is None else f"{max(result.busy, 0):.0%}",
            f"{more}{seconds / ours.seconds:.2f}x" if compared else "",
            f"{result.cpu / ours.cpu:.1f}x" if compared and result.cpu and ours.cpu else "",
        ]
        print_line(row.name, site, name, *cells)


def print_line(row, site, name, *cells):
    names = [f"{text!s:{width}}" for text, width in zip([row, site, name], NAME_COLUMNS)]
    print("".join(names + [f"{cell:>{FIGURE_COLUMN}}" for cell in cells]), flush=True)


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
                site = Site(server, profile, port, scratch, row.room)
                stack.push(site.stack)
                contenders = {
                    name: run
                    for name, run in row.contenders(site).items()
                    if not arguments.only or name in arguments.only
                }
                show(row, site, measure(site, contenders, min(arguments.runs, row.most_runs)))


def main():
    arguments = parse_arguments()
    if arguments.publish:
        return publish(arguments.publish)
    print(f"{os.cpu_count()} cores, median of up to {arguments.runs}. Ratios are peer / hourfs.")
    print_line(
        "row",
        "profile",
        "contender",
        "wall s",
        "CPU s",
        "MiB",
        "requests",
        "machine",
        "wall",
        "CPU",
    )
    flags = [] if arguments.md5 else ["--no-compat"]
    with tempfile.TemporaryDirectory(prefix="hourfs-bench-", dir=arguments.dir) as scratch:
        for scheme in [arguments.scheme] if arguments.scheme else ["http", "https"]:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                with Minio(folder, tls=scheme == "https", flags=flags) as server:
                    run_rows(arguments, server, Path(scratch))


main()
