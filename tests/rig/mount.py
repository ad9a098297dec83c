"""A real hourfs mount, made and ended with the commands that users run."""

import contextlib
import os
import select
import signal
import subprocess
from pathlib import Path

from .common import HOURFS, is_mounted, wait_until


def hourfs(*arguments, env):
    command = [HOURFS, *map(str, arguments)]
    # In a session of its own it has no terminal to ask for a password at.
    options = {"capture_output": True, "text": True, "start_new_session": True}
    return subprocess.run(command, env=env, timeout=120, **options)


@contextlib.contextmanager
def mount_in_pid_namespace(source, path, options, env):
    """The daemon cannot see who calls it. Making the namespace takes root, or sudo."""
    path.mkdir()
    unshare = ["unshare", "--pid", "--fork"]
    if os.geteuid() != 0:
        unshare = ["sudo", "-nE", *unshare, "setpriv", "--clear-groups"]
        unshare += [f"--reuid={os.getuid()}", f"--regid={os.getgid()}"]
    with subprocess.Popen(
        [*unshare, HOURFS, "mount", "-f", source, path, *options], env=env
    ) as run:
        try:
            wait_until(lambda: is_mounted(path) or run.poll() is not None, "the mount")
            assert run.poll() is None
            yield path
        finally:
            subprocess.run(["fusermount3", "-uzq", path])


class Mount:
    def __init__(self, source, path, options, env):
        self.path, self.env = Path(path), env
        self.path.mkdir(exist_ok=True)
        self.log_file = self.path.with_suffix(".log")
        sources = source if isinstance(source, list) else [source]
        started = hourfs("mount", *sources, path, "--log-file", self.log_file, *options, env=env)
        assert started.returncode == 0, started.stderr
        self.crashed = False
        self.pid = int(os.getxattr(path, "user.hourfs.pid"))
        self._daemon = os.pidfd_open(self.pid)

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def has_ended(self, seconds=0):
        return bool(select.select([self._daemon], [], [], seconds)[0])

    def try_unmount(self):
        return hourfs("unmount", self.path, env=self.env)

    def unmount(self):
        result = self.try_unmount()
        assert result.returncode == 0, result.stderr
        assert self.has_ended(30)

    def kill(self, how=signal.SIGKILL):
        """Ends the daemon by a signal, and clears the mount point."""
        if not self.has_ended():
            signal.pidfd_send_signal(self._daemon, how)
        assert self.has_ended(60)
        if is_mounted(self.path):
            subprocess.run(["fusermount3", "-uz", self.path], check=True)

    def close(self):
        """Unmounts cleanly if it can, so that a sanitizer gets to check the shutdown."""
        self.crashed = self.has_ended() and is_mounted(self.path)
        if is_mounted(self.path) and not self.crashed:
            subprocess.run(["fusermount3", "-uq", self.path])
            self.has_ended(0 if is_mounted(self.path) else 2)
        self.kill()
        os.close(self._daemon)
