"""hourfs and its peers. Each peer has the fastest options found for it that still store a file by
the time that it is closed; the write-behind row lifts that for all."""

import contextlib
import mmap
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from rig.common import HOURFS, MIB, is_mounted, peak_memory, program, wait_until

TIMED_OUT = 124
HUGE_PAGE_ROOM = 256 * MIB


@dataclass
class Result:
    seconds: float
    cpu: float = None
    memory: int = None
    requests: int = None
    busy: float = None
    cut_off: bool = False


def hourfs(site, bucket, path, extra):
    return [HOURFS, "mount", "-f", f"s3://{bucket}", path, "--endpoint", site.url, *extra]


def rclone(site, bucket, path, extra):
    return (
        [program("rclone"), "mount", f":s3:{bucket}", path, "--config=/dev/null", "--quiet"]
        + ["--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={site.url}"]
        + ["--s3-no-check-bucket", "--s3-no-head", "--s3-use-unsigned-payload=true"]
        + ["--s3-upload-concurrency=16", "--s3-chunk-size=8M", "--s3-disable-checksum"]
        + ["--vfs-read-chunk-streams=16", "--vfs-read-chunk-size=8M", "--buffer-size=0"]
        + [
            "--direct-io",
            "--no-checksum",
            "--use-server-modtime",
            f"--cache-dir={path}.cache",
            *extra,
        ]
    )


def s3fs(site, bucket, path, extra):
    options = [f"url={site.url}", "use_path_request_style", "parallel_count=16", "multipart_size=8"]
    options += [f"tmpdir={site.scratch}", "max_stat_cache_size=200000", "multireq_max=64"]
    options += ["enable_noobj_cache", "nomixupload", "logfile=/dev/null"]
    return [program("s3fs"), bucket, path, "-f", "-o", ",".join([*options, *extra])]


MOUNTS = {"hourfs": hourfs, "rclone": rclone, "s3fs": s3fs}


def is_peer(name):
    """The others are ways to run hourfs, and yardsticks that do only part of the work."""
    return not name.startswith(("hourfs", "bare", "script"))


def cpu_seconds(pid):
    """With those of the programs that it runs, such as ssh."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            seconds += sum(map(cpu_seconds, listing.read_text().split()))
    return seconds


def touch_memory(size):
    """A virtual machine may hand idle memory back to its host. Filling it again is then up to nine
    times slower, and that would fall on whoever comes first or after a pause."""
    if not size:
        return
    # Small pages are taken from scraps first, which leaves those that make huge pages untouched.
    with mmap.mmap(-1, HUGE_PAGE_ROOM, flags=mmap.MAP_PRIVATE) as huge:
        huge.madvise(mmap.MADV_HUGEPAGE)
        huge[:: mmap.PAGESIZE] = bytes(HUGE_PAGE_ROOM // mmap.PAGESIZE)
        mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


class Stopwatch:
    """Also tells what share of all cores was in use, by anybody."""

    def __init__(self, site):
        touch_memory(site.room)
        self.idle, self.start = self._idle_seconds(), time.perf_counter()

    @staticmethod
    def _idle_seconds():
        return float(Path("/proc/uptime").read_text().split()[1])

    def stop(self):
        seconds = time.perf_counter() - self.start
        return seconds, 1 - (self._idle_seconds() - self.idle) / seconds / os.cpu_count()


class Mounted:
    def __init__(self, site, path, daemon):
        self.site, self.path, self.daemon = site, path, daemon

    def run(self, script):
        """Runs a shell script in which $M is the mount."""
        # Python's own timeout polls, which would round every time up by as much as 50 ms.
        command = ["timeout", str(self.site.patience), "bash", "-ec", f"set -o pipefail; {script}"]
        env = {**self.site.env, "M": str(self.path), "LC_ALL": "C"}
        finished = subprocess.run(command, env=env, stdout=subprocess.DEVNULL)
        if finished.returncode == TIMED_OUT:
            raise subprocess.TimeoutExpired(script, self.site.patience)
        finished.check_returncode()

    def time(self, script, then=None):
        requests, cpu = self.site.requests(), cpu_seconds(self.daemon.pid)
        stopwatch = Stopwatch(self.site)
        self.run(script)
        if then:
            then()
        seconds, busy = stopwatch.stop()
        return Result(
            seconds,
            cpu_seconds(self.daemon.pid) - cpu,
            peak_memory(self.daemon.pid),
            self.site.requests() - requests,
            busy,
        )


def environment(site, program_path):
    """s3fs reads its keys from older names, and rclone's SDK cannot take AWS_CA_BUNDLE."""
    env = {**site.env, "AWSACCESSKEYID": site.server.key_id}
    env["AWSSECRETACCESSKEY"] = site.server.secret
    if Path(program_path).name == "rclone":
        env.pop("AWS_CA_BUNDLE", None)
    return env


@contextlib.contextmanager
def mounted_by(site, command_for, settle=0.5):
    with tempfile.TemporaryDirectory(dir=site.scratch) as folder:
        path = Path(folder, "mount")
        path.mkdir()
        command = command_for(path)
        with subprocess.Popen(command, env=environment(site, command[0])) as daemon:
            try:
                wait_until(lambda: is_mounted(path) or daemon.poll() is not None, command[0])
                assert daemon.poll() is None, f"{command[0]} did not mount"
                os.stat(path)
                time.sleep(settle)
                yield Mounted(site, path, daemon)
            finally:
                daemon.kill()
                subprocess.run(["fusermount3", "-uzq", path])


def mounted(name, site, bucket, extra=(), **more):
    return mounted_by(site, lambda path: MOUNTS[name](site, bucket, path, extra), **more)


def time_command(site, name, *arguments, stdout=subprocess.DEVNULL, cwd=None):
    """GNU time gives the peak memory of the program alone, without that of this process."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = [program("time"), "-f", "%U %S %M", "-o", usage.name]
        command += ["timeout", str(site.patience), program(name)]
        requests, stopwatch = site.requests(), Stopwatch(site)
        options = {"env": environment(site, name), "stdout": stdout, "cwd": cwd}
        run = subprocess.run([*command, *map(str, arguments)], stderr=subprocess.PIPE, **options)
        seconds, busy = stopwatch.stop()
        if run.returncode == TIMED_OUT:
            raise subprocess.TimeoutExpired(name, site.patience)
        assert run.returncode == 0, run.stderr
        user, system, kibibytes = map(float, usage.read().split())
    return Result(seconds, user + system, kibibytes * 1024, site.requests() - requests, busy)


def time_s5cmd(site, *arguments):
    return time_command(site, "s5cmd", "--endpoint-url", site.url, *arguments)
