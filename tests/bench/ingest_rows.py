"""The rows of hourfs ingest. Each run gets its own copy of the files to move."""

import os
import shutil
import sys
from pathlib import Path

from rig.common import HOURFS

from .contenders import time_command
from .rows import ROOM_FOR_LARGE, check_large, check_small, row, small_files
from .sftp_peers import Far
from .sftp_rows import RCLONE_LARGE, folder_with_large_file, mixed_tree, rclone_to_bucket


def movers(site, source, check, rclone_options, baseline):
    far = Far(site)

    def hourfs(folder, bucket):
        options = [*far.client.options, "--endpoint", site.url, "--settle=0"]
        return time_command(site, HOURFS, "ingest", f"sftp://partner{folder}", bucket.url, *options)

    def rclone(folder, bucket):
        return rclone_to_bucket(site, far, "move", folder, bucket, *rclone_options)

    def script(folder, bucket):
        login = [far.client.port, far.server.user, far.server.user_key]
        path = Path(__file__).with_name("baseline_ingest.py")
        return time_command(site, sys.executable, path, *login, folder, site.url, bucket.name)

    def timed(mover):
        def run():
            bucket = site.server.bucket()
            with far.new_folder() as folder:
                shutil.copytree(source, folder, copy_function=os.link, dirs_exist_ok=True)
                result = mover(folder, bucket)
                left = [path for path in Path(folder).rglob("*") if path.is_file()]
                assert all("processed" in path.parts for path in left)
            check(bucket)
            return result

        return run

    contenders = {
        "hourfs": hourfs,
        "rclone move": rclone,
        **({"script": script} if baseline else {}),
    }
    return {name: timed(mover) for name, mover in contenders.items()}


RCLONE_SMALL = ["--transfers=4", "--checkers=4"]


@row("P9", "ingest 500 files of 16 KiB", "lan", "wan")
def ingest_small(site):
    source = small_files(site.scratch, 500)
    near = site.profile == "lan"
    return movers(site, source, lambda bucket: check_small(bucket, source), RCLONE_SMALL, near)


@row(
    "P9-script", "ingest 50 of them, as many as the script has time for", "wan", "far", most_runs=1
)
def ingest_few(site):
    source = small_files(site.scratch, 50)
    return movers(site, source, lambda bucket: check_small(bucket, source), RCLONE_SMALL, True)


@row("P9-tree", "ingest 300 files of 1 KiB to 4 MiB in 40 folders", "wan")
def ingest_tree(site):
    source = mixed_tree(site.scratch)
    return movers(site, source, lambda bucket: check_small(bucket, source), RCLONE_SMALL, False)


@row("P10-ingest", "ingest 1 GiB", "lan", "wan", room=ROOM_FOR_LARGE)
def ingest_large(site):
    source = folder_with_large_file(site.scratch)
    # On lan the script does not finish in the time allowed.
    far = site.profile == "wan"
    return movers(site, source, lambda bucket: check_large(bucket, site), RCLONE_LARGE, far)
