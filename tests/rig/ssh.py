"""Real SFTP servers with their own keys: OpenSSH, and ProFTPD's mod_sftp. They serve this
machine's files as the current user, so a test checks them by reading the folder itself."""

import getpass
import grp
import os
import secrets
import signal
import socket
import subprocess
from pathlib import Path

from .common import free_port, program, wait_until

USER = getpass.getuser()


def make_key(path, kind="ed25519", passphrase="", *options):
    command = [program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", path, *options]
    subprocess.run(command + ["-a", "1"] + (["-b", "2048"] if kind == "rsa" else []), check=True)
    return Path(path)


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


def fingerprint(key):
    command = [program("ssh-keygen"), "-l", "-f", f"{key}.pub"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[1]


class Client:
    """An ssh configuration that uses nothing of the user's, with the server as `partner`."""

    def __init__(self, folder, server, port=None, **settings):
        self.folder, self.port = Path(folder), port or server.port
        self.folder.mkdir(parents=True, exist_ok=True)
        self.known_hosts = self.folder / "known hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {public(server.host_key)}\n")
        self.config = self.folder / "config"
        self.settings = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": server.user,
            "IdentityFile": server.user_key or self.folder / "no key",
            "UserKnownHostsFile": f'"{self.known_hosts}"',
            "GlobalKnownHostsFile": "/dev/null",
        }
        self.set(**settings)
        self.options = ["--ssh-config", self.config]

    def set(self, **settings):
        self.settings.update(settings)
        lines = [
            f'{name} "{value}"' if isinstance(value, Path) else f"{name} {value}"
            for name, value in self.settings.items()
        ]
        self.config.write_text("\n".join(["Host partner", *lines, ""]))


class Server:
    user, user_key, password = USER, None, None

    def start(self, command):
        self.log_file = self.folder / "server.log"
        with open(self.log_file, "wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        try:
            wait_until(self._answers, type(self).__name__)
        except BaseException:
            self.stop()
            raise

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended: {self.log}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()


class OpenSsh(Server):
    def __init__(self, folder, host_key="ed25519", **settings):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.host_key = host_key
        if not isinstance(host_key, Path):
            self.host_key = make_key(self.folder / "host", host_key)
        self.user_key = make_key(self.folder / "user")
        self.authorize(self.user_key)
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.host_key,
            "AuthorizedKeysFile": self.folder / "authorized",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "MaxStartups": 100,
            "LogLevel": "VERBOSE",
            "Subsystem": "sftp internal-sftp",
            **settings,
        }
        config = self.folder / "sshd_config"
        config.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.start([program("sshd"), "-D", "-e", "-f", config])

    def authorize(self, key):
        with open(self.folder / "authorized", "a") as authorized:
            authorized.write(public(key) + "\n")


class ProFtpd(Server):
    user = "feeds"

    def __init__(self, folder, *directives):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.host_key = make_key(self.folder / "host", "ecdsa", "", "-m", "PEM")
        self.password = secrets.token_hex(8)
        hashed = subprocess.run(
            ["openssl", "passwd", "-6", "-stdin"],
            input=self.password,
            capture_output=True,
            text=True,
            check=True,
        ).stdout.strip()
        users = self.folder / "users"
        users.write_text(f"feeds:{hashed}:{os.getuid()}:{os.getgid()}::{self.folder}:/bin/sh\n")
        users.chmod(0o600)
        lines = [
            "LoadModule mod_sftp.c",
            "ServerType standalone",
            f"Port {self.port}",
            "DefaultAddress 127.0.0.1",
            "SocketBindTight on",
            "UseIPv6 off",
            "UseReverseDNS off",
            f"User {USER}",
            f"Group {grp.getgrgid(os.getgid()).gr_name}",
            f"PidFile {self.folder}/pid",
            f"ScoreboardFile {self.folder}/scoreboard",
            "DelayEngine off",
            "DelayTable none",
            "ControlsEngine off",
            "WtmpLog off",
            "TransferLog none",
            f"AuthUserFile {users}",
            "AuthOrder mod_auth_file.c",
            "RootLogin on",
            "AllowOverwrite on",
            "AllowStoreRestart on",
            "SFTPEngine on",
            f"SFTPHostKey {self.host_key}",
            "SFTPAuthMethods password",
            *directives,
        ]
        (self.folder / "proftpd.conf").write_text("\n".join([*lines, ""]))
        self.start([program("proftpd"), "--nodaemon", "-c", self.folder / "proftpd.conf"])
