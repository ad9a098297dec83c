"""A real hourfs mount, made and ended with the commands that users run."""

import os
import select
import signal
import subprocess
from pathlib import Path

from .common import HOURFS, is_mounted


def hourfs(*arguments, env, wrapper=()):
    command = [*wrapper, HOURFS, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


class Mount:
    def __init__(self, source, path, options, env):
        self.path, self.env = Path(path), env
        self.path.mkdir(exist_ok=True)
        self.log_file = self.path.with_suffix(".log")
        started = hourfs("mount", source, path, "--log-file", self.log_file, *options, env=env)
        assert started.returncode == 0, started.stderr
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
        self.kill()
        os.close(self._daemon)
