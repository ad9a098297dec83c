"""The work that is timed. A row gives, for each contender, a function that does it once. What was
written is checked through an independent client, outside the timing."""

import functools
import os
import random
import shutil
import time
import zlib
from dataclasses import dataclass
from types import SimpleNamespace

from rig.common import GIB, KIB, MIB, wait_until
from rig.listing_mock import ListingMock
from rig.proxy import Proxy

from .contenders import MOUNTS, Result, mounted, time_command, time_s5cmd
from .site import Site, link

SMALL_BYTES = 16 * KIB
ROOM_FOR_LARGE = 3 * GIB
ROWS = []


@dataclass
class Row:
    name: str
    title: str
    profiles: tuple
    contenders: object
    https: bool = False
    most_runs: int = 100
    room: int = 512 * MIB  # the memory that a run may fill, the server's copy included


def row(name, title, *profiles, **settings):
    def register(contenders):
        ROWS.append(Row(name, title, profiles, contenders, **settings))
        return contenders

    return register


def each_mount(run):
    return {name: functools.partial(run, name) for name in MOUNTS}


def checksum(stream):
    crc = 0
    while chunk := stream.read(4 * MIB):
        crc = zlib.crc32(chunk, crc)
    return crc


@functools.cache
def large_file(scratch):
    path, source = scratch / "large.bin", random.Random(1)
    with open(path, "wb") as out:
        for _ in range(GIB // MIB):
            out.write(source.randbytes(MIB))
    with open(path, "rb") as written:
        return path, checksum(written)


@functools.cache
def small_files(scratch, count, folders=1):
    top, source = scratch / f"small-{count}-{folders}", random.Random(2)
    for number in range(count):
        folder = top / f"folder-{number % folders}" if folders > 1 else top
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file-{number:05}.csv").write_bytes(source.randbytes(SMALL_BYTES))
    return top


def discard(bucket):
    for key in bucket.keys():
        bucket.delete(key)
    # MinIO would keep the space for minutes, and then free it during somebody's run.
    for deleted in (bucket.server.data / ".minio.sys/tmp/.trash").iterdir():
        shutil.rmtree(deleted, ignore_errors=True)


def check_large(bucket, site):
    (key,) = bucket.keys()
    body = bucket.client.get_object(Bucket=bucket.name, Key=key)["Body"]
    assert checksum(body) == large_file(site.scratch)[1]
    discard(bucket)


def check_small(bucket, source):
    files = {path.name: path for path in source.rglob("*.csv")}
    keys = [key for key in bucket.keys() if not key.endswith("/")]
    assert sorted(key.rpartition("/")[2] for key in keys) == sorted(files)
    for key in keys[:: len(keys) // 20]:
        assert bucket.get(key) == files[key.rpartition("/")[2]].read_bytes()


def copy_in(site, command, check):
    def run(name):
        bucket = site.server.bucket()
        with mounted(name, site, bucket.name) as mount:
            result = mount.time(f"{command} $M/")
        check(bucket)
        return result

    return each_mount(run)


def copy_large(site, tool):
    source = large_file(site.scratch)[0]
    return copy_in(site, f"{tool} {source}", lambda bucket: check_large(bucket, site))


def copy_small(site, tool, source):
    return copy_in(site, f"{tool} {source}", lambda bucket: check_small(bucket, source))


def time_curl(site, bucket, call, requests, at_once):
    """Signed beforehand and made by curl, with no mount and no checksum: what the server, the link
    and the machine allow any client. Each request is a key, and a line of curl's options."""
    lines = []
    for key, option in requests:
        url = bucket.client.generate_presigned_url(call, {"Bucket": bucket.name, "Key": key})
        lines += ["next", f'url = "{url}"', f'connect-to = "::127.0.0.1:{site.port}"', option]
        lines += ["output = /dev/null", "fail", 'header = "Expect:"', "http1.1"]
    (config := site.scratch / "curl.conf").write_text("\n".join(lines[1:]))
    parallel = ["--parallel", "--parallel-immediate", "--parallel-max", at_once]
    return time_command(site, "curl", "--silent", "--fail-early", *parallel, "--config", config)


def bare_puts(site, source, at_once):
    bucket = site.server.bucket()
    requests = [(path.name, f"upload-file = {path}") for path in source.iterdir()]
    result = time_curl(site, bucket, "put_object", requests, at_once)
    check_small(bucket, source)
    return result


@row("P1", "cp 1 GiB in", "lan", "wan", https=True, room=ROOM_FOR_LARGE)
def cp_large(site):
    def s5cmd():
        bucket = site.server.bucket()
        source = large_file(site.scratch)[0]
        result = time_s5cmd(site, "cp", "-c", 16, "-p", 16, source, f"{bucket.url}/")
        check_large(bucket, site)
        return result

    return {**copy_large(site, "cp"), "s5cmd": s5cmd}


@row("stream", "a 10 GiB stream in, per GiB", "wan", room=11 * GIB)
def long_stream(site):
    def run(gibibytes):
        bucket = site.server.bucket()
        sources = " ".join([str(large_file(site.scratch)[0])] * gibibytes)
        with mounted("hourfs", site, bucket.name) as mount:
            whole = mount.time(f"cat {sources} > $M/stream")
        assert bucket.head(bucket.keys()[0])["ContentLength"] == gibibytes * GIB
        discard(bucket)
        per_gibibyte = (whole.seconds / gibibytes, whole.cpu / gibibytes)
        return Result(*per_gibibyte, whole.memory, whole.requests // gibibytes)

    return {"hourfs": lambda: run(10), "hourfs, 1 GiB": lambda: run(1)}


@row("P2", "rsync -a 1 GiB in", "wan", room=ROOM_FOR_LARGE)
def rsync_large(site):
    return copy_large(site, "rsync -a")


@row("P3", "cp -r 200 files of 16 KiB in", "lan", "wan", https=True)
def cp_small(site):
    source = small_files(site.scratch, 200)

    return {**copy_small(site, "cp -r", source), "bare curl": lambda: bare_puts(site, source, 1)}


@row("P4", "rsync -a 200 files of 16 KiB in", "wan")
def rsync_small(site):
    return copy_small(site, "rsync -a", small_files(site.scratch, 200))


def rsync_again(site, source):
    """rclone needs the stored times here, or it would send everything again."""
    buckets = {}

    def run(name):
        extra = ["--use-server-modtime=false"] if name == "rclone" else []
        if name not in buckets:
            buckets[name] = site.server.bucket(versioned=True)
            with mounted(name, site.near(), buckets[name].name, extra) as mount:
                mount.run(f"rsync -a {source} $M/")
        before = buckets[name].versions()
        with mounted(name, site, buckets[name].name, extra) as mount:
            result = mount.time(f"rsync -a {source} $M/")
        assert name != "hourfs" or buckets[name].versions() == before
        return result

    return each_mount(run)


@row("P4-again", "rsync -a with nothing to do after a remount, 1,000 files", "wan")
def rsync_nothing(site):
    return rsync_again(site, small_files(site.scratch, 1000))


@row("P4-tree", "the same, 1,000 files in 100 folders", "wan")
def rsync_nothing_in_tree(site):
    return rsync_again(site, small_files(site.scratch, 1000, 100))


@row("P5", "cp -r 2,000 files of 16 KiB in with write-behind, until stored", "wan")
def write_behind(site):
    source = small_files(site.scratch, 2000)
    journal = site.scratch / "journal"
    options = {
        "hourfs": ["--write-behind", journal],
        "rclone": ["--vfs-cache-mode=writes", "--vfs-write-back=1ms", "--transfers=64"],
    }

    def run(name):
        bucket = site.server.bucket()
        stored = site.server.data / bucket.name

        def all_stored():
            # The server's own folder tells soonest, and asking it costs the server nothing.
            leaves = [*stored.glob(source.name), *stored.glob(f"{source.name}/year=*/*/*/*")]
            return leaves and sum(len(os.listdir(leaf)) for leaf in leaves) >= 2000

        with mounted(name, site, bucket.name, options[name]) as mount:
            # rclone has no call that waits for its uploads.
            wait = functools.partial(wait_until, all_stored, "the uploads", 120, 0.02)
            result = mount.time(f"cp -r {source} $M/; sync $M", then=wait)
            time.sleep(0.5)
        check_small(bucket, source)
        shutil.rmtree(journal, ignore_errors=True)
        return result

    mounts = {name: functools.partial(run, name) for name in options}
    return {**mounts, "bare curl": lambda: bare_puts(site, source, 64)}


@functools.cache
def bucket_with_large_file(server, scratch):
    bucket = server.bucket()
    # By hourfs, so that it has a checksum for hourfs to check.
    near = Site(server, "lan", server.port, scratch)
    with mounted("hourfs", near, bucket.name, ["--partition=none"]) as mount:
        mount.run(f"cp {large_file(scratch)[0]} $M/")
    return bucket


def read_large(site, reader):
    bucket = bucket_with_large_file(site.server, site.scratch)
    source = large_file(site.scratch)[0]

    def run(name):
        cached = ["--direct-io=false"] if name == "rclone" and reader != "cat" else []
        with mounted(name, site, bucket.name, cached) as mount:
            result = mount.time(f"{reader} $M/large.bin")
            if name == "hourfs":
                mount.run(f"{reader} < $M/large.bin | cmp - <({reader} < {source})")
        return result

    return each_mount(run)


@row("P6", "read 1 GiB with cat", "lan", "wan", https=True, room=ROOM_FOR_LARGE)
def cat_large(site):
    bucket = bucket_with_large_file(site.server, site.scratch)
    url = f"{bucket.url}/large.bin"
    ranges = [("large.bin", f"range = {at}-{at + 8 * MIB - 1}") for at in range(0, GIB, 8 * MIB)]

    def curl():
        return time_curl(site, bucket, "get_object", ranges, 32)

    def s5cmd():
        return time_s5cmd(site, "cat", "-c", 16, "-p", 8, url)

    return {**read_large(site, "cat"), "s5cmd": s5cmd, "bare curl": curl}


@row(
    "P6-wc",
    "read 1 GiB with wc -l, in small reads through the page cache",
    "wan",
    room=ROOM_FOR_LARGE,
)
def count_lines(site):
    return read_large(site, "wc -l")


@functools.cache
def bucket_with_many_keys(server):
    bucket = server.bucket()
    bucket.put_many(f"many/file-{number:06}.csv" for number in range(100_000))
    return bucket


@row("ls", "ls of 100,000 keys", "wan", most_runs=1)
def list_many(site):
    bucket = bucket_with_many_keys(site.server)

    def run(name):
        with mounted(name, site, bucket.name) as mount:
            return mount.time('test "$(ls $M/many | wc -l)" = 100000')

    return each_mount(run)


@row("index", "the first lookup among a million landings, on a listing mock", "wan")
def first_lookup(site):
    start = 1_767_225_600
    hours = [time.gmtime(start + hour * 3600) for hour in range(8000)]
    folders = [time.strftime("orders/year=%Y/month=%m/day=%d/hour=%H", hour) for hour in hours]
    mock = ListingMock(f"{folders[n // 125]}/orders-{n:07}.csv" for n in range(1_000_000))

    def run():
        proxy = Proxy()
        proxy.rule = mock
        try:
            with link(site.profile, proxy.port) as port:
                mocked = SimpleNamespace(**vars(site), requests=lambda: len(proxy.requests))
                mocked.url = f"http://127.0.0.1:{port}"
                with mounted("hourfs", mocked, "mock") as mount:
                    return mount.time("test -f $M/orders/orders-0000000.csv")
        finally:
            proxy.stop()

    return {"hourfs": run}
