"""The rows of the SFTP mount and the bridge."""

import filecmp
import functools
import os
import random
from pathlib import Path

from rig.common import HOURFS, MIB

from .contenders import Result, cpu_seconds, mounted, mounted_by, time_command
from .rows import ROOM_FOR_LARGE, check_large, check_small, large_file, row, small_files
from .sftp_peers import Far


RCLONE_LARGE = ["--multi-thread-streams=4", "--s3-chunk-size=128M"]


def same_trees(one, other):
    files = sorted(path.relative_to(one) for path in one.rglob("*") if path.is_file())
    return files and all(filecmp.cmp(one / name, other / name, shallow=False) for name in files)


def download(site, source):
    far = Far(site)

    def run(name):
        with far.new_folder() as folder, far.mounted(name, source.parent) as mount:
            result = mount.time(f"cp -r $M/{source.name} {folder}/")
            assert same_trees(source, Path(folder, source.name))
        return result

    return far.each_mount(run)


def upload(site, tool, source):
    far = Far(site)

    def run(name):
        with far.new_folder() as folder, far.mounted(name, folder) as mount:
            result = mount.time(f"{tool} {source} $M/")
            assert same_trees(source, Path(folder, source.name))
        return result

    return far.each_mount(run)


@functools.cache
def folder_with_large_file(scratch):
    (scratch / "large").mkdir()
    os.link(large_file(scratch)[0], scratch / "large/large.bin")
    return scratch / "large"


@functools.cache
def mixed_tree(scratch):
    """Sizes from 1 KiB to 4 MiB, evenly spread over the powers of two."""
    top, source = scratch / "mixed", random.Random(3)
    for number in range(300):
        path = top / f"a{number % 5}" / f"b{number % 35}" / f"{source.getrandbits(32):x}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.randbytes(int(4 * MIB / 2 ** source.uniform(0, 12))))
    return top


@row("P7", "SFTP mount: cp 1 GiB out", "lan", "wan", room=ROOM_FOR_LARGE)
def large_out(site):
    return download(site, folder_with_large_file(site.scratch))


@row("P7-up", "SFTP mount: cp 1 GiB in", "lan", "wan", room=ROOM_FOR_LARGE)
def large_in(site):
    return upload(site, "cp -r", folder_with_large_file(site.scratch))


@row("P8", "SFTP mount: cp -r 500 files of 16 KiB out", "lan", "wan")
def small_out(site):
    return download(site, small_files(site.scratch, 500))


@row("P8-tree", "SFTP mount: cp -r 300 files of 1 KiB to 4 MiB in 40 folders out", "lan", "wan")
def tree_out(site):
    return download(site, mixed_tree(site.scratch))


@row("P8-up", "SFTP mount: cp -r 100 files of 16 KiB in", "lan", "wan")
def small_in(site):
    return upload(site, "cp -r", small_files(site.scratch, 100))


@row("P8-rsync", "SFTP mount: rsync -a those in", "wan", most_runs=1)
def small_rsync(site):
    return upload(site, "rsync -a", small_files(site.scratch, 100))


@functools.cache
def folder_with_many_files(scratch):
    (scratch / "many").mkdir()
    for number in range(50_000):
        (scratch / f"many/file-{number:05}.csv").touch()
    return scratch / "many"


@row("ls-l", "SFTP mount: ls -l of 50,000 files", "lan", "wan")
def list_long(site):
    far = Far(site)

    def run(name):
        with far.mounted(name, folder_with_many_files(site.scratch)) as mount:
            return mount.time('test "$(ls -l $M | wc -l)" = 50001')

    return far.each_mount(run)


def across(site, tool, source, check):
    """From a folder on the SFTP server into a bucket, through mounts."""
    far = Far(site)

    def bridge():
        bucket = site.server.bucket()
        sources = [f"partner=sftp://partner{source.parent}", f"lake={bucket.url}"]
        options = [*far.client.options, "--endpoint", site.url]
        with mounted_by(site, lambda path: [HOURFS, "mount", "-f", *sources, path, *options]) as m:
            result = m.time(f"{tool} $M/partner/{source.name} $M/lake/")
        check(bucket)
        return result

    def two_mounts(reader, writer):
        bucket = site.server.bucket()
        with far.mounted(reader, source.parent) as near, mounted(writer, site, bucket.name) as lake:
            before = cpu_seconds(near.daemon.pid)
            both = lake.time(f"{tool} {near.path}/{source.name} $M/")
            cpu = both.cpu + cpu_seconds(near.daemon.pid) - before
        check(bucket)
        return Result(both.seconds, cpu, requests=both.requests)

    return far, {
        "hourfs": bridge,
        "hourfs+hourfs": lambda: two_mounts("hourfs", "hourfs"),
        "sshfs+rclone": lambda: two_mounts("sshfs", "rclone"),
    }


def rclone_to_bucket(site, far, verb, source, bucket, *options):
    remote = ["--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={site.url}"]
    remote += ["--s3-no-check-bucket", "--s3-no-head", "--s3-use-unsigned-payload=true"]
    remote += ["--s3-disable-checksum", "--s3-upload-concurrency=4", "--no-check-dest"]
    places = [f":sftp:{source}", f":s3:{bucket.name}"]
    return time_command(site, "rclone", verb, *places, *far.rclone_options(), *remote, *options)


def rclone_large(site, far, source):
    bucket = site.server.bucket()
    result = rclone_to_bucket(site, far, "copy", source, bucket, *RCLONE_LARGE)
    check_large(bucket, site)
    return result


@row("P10", "bridge: cp 1 GiB from SFTP to S3", "lan", "wan", room=ROOM_FOR_LARGE)
def bridge_large(site):
    source = folder_with_large_file(site.scratch)
    far, contenders = across(site, "cp -r", source, lambda bucket: check_large(bucket, site))
    return {**contenders, "rclone copy": lambda: rclone_large(site, far, source)}


@row("P10-rsync", "bridge: rsync -a 1 GiB from SFTP to S3", "wan", most_runs=1, room=ROOM_FOR_LARGE)
def bridge_rsync(site):
    source = folder_with_large_file(site.scratch)
    return across(site, "rsync -a", source, lambda bucket: check_large(bucket, site))[1]


@row("P10-small", "bridge: rsync -a 100 files of 16 KiB from SFTP to S3", "wan", most_runs=1)
def bridge_small(site):
    source = small_files(site.scratch, 100)
    return across(site, "rsync -a", source, lambda bucket: check_small(bucket, source))[1]
