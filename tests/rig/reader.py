"""Someone who types the examples, with the test's own hosts, bucket and folders in their place."""

import contextlib
import http.server
import os
import re
import select
import signal
import subprocess
import threading
from pathlib import Path

from .common import HOURFS, is_mounted, program, wait_until
from .users import Shell


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Reader:
    def __init__(self, top, env, bucket, partner, database):
        self.top, self.bucket, self.partner, self.database = top, bucket, partner, database
        self.points = [top / "mnt" / name for name in ("lake", "partner", "bridge")]
        for folder in ("bin", "tmp", "home", "var/lib/prometheus/node-exporter", *self.points):
            (top / folder).mkdir(parents=True)
        self._daemons = []
        self.hook = http.server.HTTPServer(("127.0.0.1", 0), Hook)
        self.hook.bodies = []
        threading.Thread(target=self.hook.serve_forever, args=(0.02,), daemon=True).start()

        # ssh does not look for its configuration in $HOME, and a daemon would log to syslog.
        config = top / "ssh_config"
        config.write_text(partner.client.config.read_text().replace("Host partner", "Host *"))
        self._wrap("ssh", f'exec {program("ssh")} -F {config} "$@"')
        log = f'[ "$1" = mount ] && set -- "$@" --log-file {top}/mount.log'
        self._wrap("hourfs", f'{log}\nexec {HOURFS} "$@"')
        self.sh = Shell(top / "home", env)
        self.sh.env.update(PATH=f"{top}/bin:{env['PATH']}", TMPDIR=f"{top}/tmp")
        self.sh.env.update(AWS_ENDPOINT_URL=bucket.server.url)

        account = f"{partner.server.user}@127.0.0.1:{partner.line.port}"
        self._urls = {
            "s3://lake": bucket.url,
            "sftp://feeds@partner.example/outbox": f"sftp://{account}{partner.root}",
            "https://s3.example": bucket.server.url,
            "https://example.com": f"http://127.0.0.1:{self.hook.server_port}",
            "postgresql:///shop": database and database.url,
        }

    def _wrap(self, name, script):
        (self.top / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.top / "bin" / name).chmod(0o755)

    def localize(self, text):
        """Puts each absolute path below `top`, and refuses a URL that it has no stand-in for."""

        def stand_in(found):
            if found[0].startswith("/"):
                return f"{self.top}{found[0]}"
            for url, own in self._urls.items():
                if f"{found[0]}/".startswith(f"{url}/"):
                    return own + found[0].removeprefix(url)
            raise AssertionError(f"the test has nothing to put in place of {found[0]}")

        assert not re.search(r"(^|[\s/])\.\.(/|\s|$)", text), "it leaves the test's folders"
        return re.sub(r"\w+://[^\s']*|(?<![^\s=<>'\":])/[^\s']*", stand_in, text)

    def path(self, word):
        return Path(self.sh.folder, self.localize(word))

    def type(self, command):
        """Requires success, and gives the output."""
        try:
            result = self.sh.run(self.localize(command))
        finally:
            self._note_daemons()
        assert result.returncode == 0, f"{command}: {result.stderr}"
        return result.stdout

    def type_until(self, command, done):
        """For a command that keeps running. `done` is given what it has printed so far."""
        out, said = self.top / "out", self.top / "said"
        with open(out, "wb") as stdout, open(said, "wb") as stderr:
            run = self.sh.start(f"exec {self.localize(command)}", stdout=stdout, stderr=stderr)
        try:
            wait_until(lambda: run.poll() is not None or done(out.read_text()), command, pause=0.05)
            assert run.poll() is None, said.read_text()
            run.terminate()
            assert run.wait(30) == 0, said.read_text()
        finally:
            run.kill()
            run.wait()
        return out.read_text()

    def _note_daemons(self):
        for point in filter(is_mounted, self.points):
            self._daemons.append(os.pidfd_open(int(os.getxattr(point, "user.hourfs.pid"))))

    def leave(self):
        for point in filter(is_mounted, self.points):
            subprocess.run(["fusermount3", "-uz", point])
        for daemon in self._daemons:
            if not select.select([daemon], [], [], 10)[0]:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(daemon, signal.SIGKILL)
            os.close(daemon)
        self.hook.shutdown()
        self.hook.server_close()
