"""What a user of a mount has: a shell, and a clock."""

import subprocess
import time


class Shell:
    def __init__(self, folder, env):
        self.folder, self.env = folder, dict(env)

    def start(self, script, shell="bash", **arguments):
        return subprocess.Popen([shell, "-ec", script], cwd=self.folder, env=self.env, **arguments)

    def run(self, script, shell="bash"):
        options = {"cwd": self.folder, "env": self.env, "text": True, "errors": "replace"}
        return subprocess.run([shell, "-ec", script], capture_output=True, timeout=150, **options)

    def __call__(self, script, shell="bash"):
        """Requires success, and gives the output."""
        result = self.run(script, shell)
        assert result.returncode == 0 and not result.stderr, result.stderr
        return result.stdout

    def fails(self, script):
        """Requires failure, and gives the complaint."""
        result = self.run(script)
        assert result.returncode != 0, result.stdout
        return result.stderr


class Clock:
    """Moves the hour with --timezone, which takes any offset. An hour has just begun by default,
    so no test meets the end of one by chance."""

    def __init__(self):
        self.offset = -(int(time.time()) % 3600)

    def end_hour_in(self, seconds):
        self.offset = 3600 - seconds - int(time.time()) % 3600

    def wait_for_next_hour(self):
        time.sleep(3600 - (time.time() + self.offset) % 3600 + 0.05)

    def zone(self, hours_later=0):
        offset = self.offset + 3600 * hours_later
        return ("-" if offset < 0 else "+") + time.strftime("%H:%M:%S", time.gmtime(abs(offset)))

    def partition(self, hours_later=0, at=None):
        local = time.gmtime((at or time.time()) + self.offset + 3600 * hours_later)
        return time.strftime("year=%Y/month=%m/day=%d/hour=%H/", local)
