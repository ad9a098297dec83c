import os
import random
import shutil
import socket
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


class Built(os.PathLike):
    """A program of the build that the running test uses."""

    folder = BUILD

    def __init__(self, name):
        self.name = name

    def __fspath__(self):
        return f"{self.folder}/{self.name}"

    __str__ = __fspath__


HOURFS = Built("hourfs")


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{ROOT / '.tools/bin'}")
    if not path:
        raise RuntimeError(f"{name} is not installed; scripts/build --test says how to get it")
    return path


def clean_environment(home, **variables):
    """An environment in which no program can find real credentials, endpoints or proxies."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("AWS_", "XDG_", "RCLONE_", "SSH_", "HOURFS_SFTP_", "PG"))
        and not name.upper().endswith("_PROXY")
    }
    return {**kept, "HOME": str(home), "AWS_EC2_METADATA_DISABLED": "true", **variables}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=30, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return result


def random_bytes(size, seed=0):
    return random.Random(seed).randbytes(size)


def is_mounted(path):
    with open("/proc/self/mounts") as table:
        return any(line.split()[1] == str(path) for line in table)


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * KIB
