"""The rows of hourfs sct, and of other programs that walk an export through a mount."""

import functools
import tempfile
from pathlib import Path

from rig.common import HOURFS
from rig.sct_export import Export

from .contenders import Result, mounted, time_command, time_s5cmd
from .rows import each_mount, row
from .site import Site

ROLE = "arn:aws:iam::123456789012:role/Access-S3"
SAMPLED_CALLS = 10


@functools.cache
def stored_export(server, scratch, tables):
    """Each table is a task of two units of four chunks, under one of four agents."""
    export, bucket = Export(scratch / f"export-{tables}"), server.bucket()
    for number in range(tables):
        export.task("sales", f"table_{number}", chunks=4, agent=f"agent-{number % 4}/run")
    time_s5cmd(
        Site(server, "lan", server.port, scratch), "cp", f"{export.top}/", f"{bucket.url}/export/"
    )
    read = [key for key in export.files() if key.endswith(".manifest") or len(Path(key).name) == 41]
    return bucket, sorted(read)


def forget_manifests(site, bucket, tables):
    keys = bucket.keys("export/new-manifest-file/")
    assert len(keys) == tables
    for first in range(0, tables, 1000):
        objects = [{"Key": key} for key in keys[first:][:1000]]
        bucket.client.delete_objects(Bucket=bucket.name, Delete={"Objects": objects})


def converters(site, tables):
    bucket, read = stored_export(site.server, site.scratch, tables)

    def fresh(convert):
        def run():
            with tempfile.TemporaryDirectory(dir=site.scratch) as folder:
                result = convert(folder)
            forget_manifests(site, bucket, tables)
            return result

        return run

    def through_mount(folder):
        with mounted("hourfs", site, bucket.name) as mount:
            results = []
            sct = [HOURFS, "sct", mount.path / "export", "--iam-role", ROLE]
            both = mount.time(":", lambda: results.append(time_command(site, *sct, cwd=folder)))
        own = results[0]
        return Result(own.seconds, own.cpu + both.cpu, own.memory + both.memory, own.requests)

    def direct(folder):
        options = ["--iam-role", ROLE, "--endpoint", site.url]
        return time_command(site, HOURFS, "sct", f"{bucket.url}/export", *options, cwd=folder)

    def s5cmd(folder):
        """The same requests, with no work between them."""
        Path(folder, "manifest").write_bytes(bytes(1300))
        gets = [f"cp {bucket.url}/export/{key} {folder}/{n}" for n, key in enumerate(read)]
        target = f"{bucket.url}/export/new-manifest-file"
        puts = [f"cp {folder}/manifest {target}/{n}.manifest" for n in range(tables)]
        steps = [time_s5cmd(site, "ls", f"{bucket.url}/export/*")]
        for commands in (gets, puts):
            Path(folder, "commands").write_text("\n".join(commands))
            steps.append(time_s5cmd(site, "--numworkers", 64, "run", f"{folder}/commands"))
        seconds, cpu, memory, requests, *_ = zip(*(vars(step).values() for step in steps))
        return Result(sum(seconds), sum(cpu), max(memory), sum(requests))

    def script():
        """A sample of its calls, times their number: all of them would take hours."""
        calls = len(read) + tables
        copy = ["--endpoint-url", site.url, "s3", "cp"]
        sample = [
            time_command(site, "aws", *copy, f"{bucket.url}/export/{key}", "-")
            for key in read[:SAMPLED_CALLS]
        ]
        return Result(min(result.seconds for result in sample) * calls, requests=calls)

    return {
        "hourfs": fresh(through_mount),
        "hourfs, s3://": fresh(direct),
        "s5cmd": fresh(s5cmd),
        "script": script,
    }


@row("P11-500", "sct, 500 tables through the mount", "wan")
def few_tables(site):
    return converters(site, 500)


@row("P11", "sct, 5,000 tables through the mount", "wan", most_runs=1)
def many_tables(site):
    return converters(site, 5000)


def walkers(site, script):
    bucket, _ = stored_export(site.server, site.scratch, 500)

    def run(name):
        extra = ["--vfs-refresh", "--fast-list"] if name == "rclone" else []
        # rclone starts that listing as it mounts, so no time may pass.
        with mounted(name, site, bucket.name, extra, settle=0) as mount:
            return mount.time(script)

    return each_mount(run)


@row("P11-find", "find over the export of 500 tables", "wan", room=0)
def find(site):
    return walkers(site, 'test "$(find $M/export -type f | wc -l)" = 7000')


@row("P11-cat", "cat of its stats files and manifests, 32 at once", "wan", room=0)
def parallel_cat(site):
    wanted = r"find $M/export -name '*-*.json' -o -name '*.manifest'"
    return walkers(site, f"{wanted} | xargs -P32 -n16 cat")
