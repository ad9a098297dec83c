"""Everyday work beyond the targets, each on a mount of a bucket and on one of an SFTP server."""

import functools
import os
import random
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rig.common import GIB, KIB, MIB

from .contenders import mounted, time_s5cmd
from .rows import checksum, discard, each_mount, row
from .sftp_peers import Far
from .sftp_rows import folder_with_large_file, mixed_tree


@functools.cache
def files_of(scratch, count, size):
    top, source = scratch / f"{count}-of-{size}", random.Random(5)
    top.mkdir()
    for number in range(count):
        with open(top / f"f{number}", "wb") as file:
            for at in range(0, size, 64 * MIB):
                file.write(source.randbytes(min(size - at, 64 * MIB)))
    return top


@functools.cache
def deep_tree(scratch):
    """Five branches of twelve levels, with two files on each."""
    top, source = scratch / "deep", random.Random(6)
    for branch in range(5):
        folder = top
        for level in range(12):
            (folder := folder / f"d{branch}-{level}").mkdir(parents=True)
            for name in "ab":
                (folder / f"{name}{branch}-{level}").write_bytes(source.randbytes(3 * KIB))
    return top


def sized(count, size):
    return lambda scratch: files_of(scratch, count, size)


def sums_in(folder):
    sums = []
    for path in Path(folder).rglob("*"):
        if path.is_file():
            with open(path, "rb") as file:
                sums.append(checksum(file))
    return sorted(sums)


sums_of_source = functools.cache(sums_in)


def sums_in_bucket(bucket):
    keys = [key for key in bucket.keys() if not key.endswith("/")]
    get = functools.partial(bucket.client.get_object, Bucket=bucket.name)
    return sorted(checksum(get(Key=key)["Body"]) for key in keys)


@dataclass
class Chore:
    """A script with the files in $S, a mount in $M and an empty folder in $O. `goes` tells where
    the files are afterwards; unless they go in, they are in $M/top before."""

    name: str
    title: str
    profiles: str
    files: object
    script: str
    goes: str = "nowhere"
    cached: bool = False  # rclone is faster at it through the page cache

    def time(self, site, mount, stored):
        source = self.files(site.scratch)
        with tempfile.TemporaryDirectory(dir=site.scratch) as out:
            result = mount.time(f"S={source} O={out}; {self.script}")
            expected = sums_of_source(source) if self.goes in ("in", "out") else []
            found = sums_in(out) if self.goes in ("out", "nowhere") else stored()
        assert found == expected
        return result

    def options(self, name):
        hourfs = ["--allow-delete"] if self.goes == "away" else []
        return {"hourfs": hourfs, "rclone": ["--direct-io=false"] * self.cached}.get(name, [])

    def on_bucket(self, site):
        @functools.cache
        def filled():
            bucket = site.server.bucket()
            time_s5cmd(site.near(), "cp", f"{self.files(site.scratch)}/", f"{bucket.url}/top/")
            site.stack.callback(discard, bucket)
            return bucket

        def run(name):
            bucket = site.server.bucket() if self.goes == "in" else filled()
            try:
                with mounted(name, site, bucket.name, self.options(name)) as mount:
                    return self.time(site, mount, lambda: sums_in_bucket(bucket))
            finally:
                if self.goes in ("in", "away"):
                    discard(bucket)
                    filled.cache_clear()

        return each_mount(run)

    def on_server(self, site):
        far = Far(site)

        def run(name):
            with far.new_folder() as folder:
                if self.goes != "in":
                    shutil.copytree(
                        self.files(site.scratch), f"{folder}/top", copy_function=os.link
                    )
                with far.mounted(name, folder, self.options(name)) as mount:
                    return self.time(site, mount, lambda: sums_in(folder))

        return far.each_mount(run)


COPY_IN, COPY_OUT = "cp -r $S $M/", "cp -r $M/top $O/"
AT_ONCE = "ls $S | xargs -P32 -I{} cp $S/{} $M/"
RANDOM_READS = """perl -e 'srand 7; open F, $ARGV[0] or die; for (1..100) {
    sysseek F, int rand 1e9, 0; sysread(F, $_, 4096) == 4096 or die }' $M/top/large.bin"""
CHORES = [
    Chore("1k-in", "cp -r 30 files of 1 KiB in", "far", sized(30, KIB), COPY_IN, "in"),
    Chore("1k-out", "cp -r those out", "far", sized(30, KIB), COPY_OUT, "out"),
    Chore("100m-in", "cp 100 MiB in", "far", sized(1, 100 * MIB), COPY_IN, "in"),
    Chore("100m-out", "cp 100 MiB out", "far", sized(1, 100 * MIB), COPY_OUT, "out"),
    Chore("4g-in", "cp 4 GiB in", "lan", sized(1, 4 * GIB), COPY_IN, "in"),
    Chore("tree-in", "cp -r 300 files of 1 KiB to 4 MiB in", "lan", mixed_tree, COPY_IN, "in"),
    Chore("tree-out", "cp -r those out", "lan wan", mixed_tree, COPY_OUT, "out"),
    Chore("deep-in", "cp -r 120 files in 60 nested folders in", "wan", deep_tree, COPY_IN, "in"),
    Chore("du", "du of those", "wan", deep_tree, "test $(du -a $M/top | wc -l) = 181"),
    Chore("rm", "rm -r of those", "wan", deep_tree, "rm -r $M/top", "away"),
    Chore("writers", "32 writers of 20 MiB at once", "wan", sized(32, 20 * MIB), AT_ONCE, "in"),
    Chore("swarm", "160 files of 16 KiB, 32 at once", "wan", sized(160, 16 * KIB), AT_ONCE, "in"),
    *(
        Chore(name, f"100 MiB in writes of {size} bytes", "lan", sized(1, 100 * MIB), script, "in")
        for name, size in [("4k-write", 4096), ("odd-write", 100_003)]
        for script in [f"dd if=$S/f0 of=$M/f0 bs={size} status=none"]
    ),
    Chore(
        "4k-read",
        "100 MiB in reads of 4096 bytes",
        "lan",
        sized(1, 100 * MIB),
        "dd if=$M/top/f0 of=$O/f0 bs=4096 status=none",
        "out",
        cached=True,
    ),
    Chore("random", "100 random reads in 1 GiB", "wan", folder_with_large_file, RANDOM_READS),
]

for kind, contenders in [("S3", Chore.on_bucket), ("SFTP", Chore.on_server)]:
    for chore in CHORES:
        settings = {"https": kind == "S3" and chore.name in ("100m-in", "100m-out", "writers")}
        settings["room"] = {"4g-in": 9 * GIB, "writers": 2 * GIB}.get(chore.name, 512 * MIB)
        register = row(f"{kind}-{chore.name}", chore.title, *chore.profiles.split(), **settings)
        register(functools.partial(contenders, chore))
