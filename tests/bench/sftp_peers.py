"""An OpenSSH server as its clients see it, and those clients, each on up to four connections."""

import functools
import tempfile
from pathlib import Path

from rig.common import HOURFS, program
from rig.ssh import Client, OpenSsh

from .contenders import mounted_by
from .site import link

ROUND_TRIP_MS = 40
NO_RATE_LIMIT = 100_000
FASTEST_CIPHER = "aes128-gcm@openssh.com"


class Far:
    def __init__(self, site):
        self.site = site
        folder = Path(site.stack.enter_context(tempfile.TemporaryDirectory(dir=site.scratch)))
        self.server = site.stack.enter_context(OpenSsh(folder / "server", LogLevel="ERROR"))
        relay = link(site.profile, self.server.port, ROUND_TRIP_MS, NO_RATE_LIMIT)
        self.client = Client(folder / "client", self.server, site.stack.enter_context(relay))
        self.folder = folder

    def new_folder(self):
        return tempfile.TemporaryDirectory(dir=self.folder)

    def rclone_options(self):
        return (
            ["--config=/dev/null", "--quiet", "--sftp-host=127.0.0.1"]
            + [f"--sftp-port={self.client.port}", f"--sftp-user={self.server.user}"]
            + [f"--sftp-key-file={self.server.user_key}", f"--sftp-ciphers={FASTEST_CIPHER}"]
            + ["--sftp-disable-hashcheck", "--sftp-shell-type=none", "--sftp-chunk-size=255k"]
            + ["--sftp-concurrency=128"]
        )

    def hourfs(self, folder, path):
        return [HOURFS, "mount", "-f", f"sftp://partner{folder}", path, *self.client.options]

    def sshfs(self, folder, path):
        options = f"max_conns=4,Ciphers={FASTEST_CIPHER},Compression=no,dir_cache=yes"
        command = [program("sshfs"), "-f", "-F", self.client.config, "-o", options]
        return [*command, f"partner:{folder}", path]

    def rclone(self, folder, path):
        streams = ["--vfs-read-chunk-streams=4", "--vfs-read-chunk-size=128M", "--direct-io"]
        command = [program("rclone"), "mount", f":sftp:{folder}", path, *self.rclone_options()]
        return [*command, *streams, "--no-checksum", f"--cache-dir={path}.cache"]

    def mounted(self, name, folder, extra=()):
        return mounted_by(self.site, lambda path: [*getattr(self, name)(folder, path), *extra])

    @staticmethod
    def each_mount(run):
        return {name: functools.partial(run, name) for name in ("hourfs", "sshfs", "rclone")}
