"""A real PostgreSQL server, and psql as the independent client that checks it."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .common import clean_environment, free_port, wait_until


def server_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return found[-1] if found else name


class Postgres:
    def __init__(self):
        # It refuses to run as root, and nobody else can enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="hourfs-postgres-"))
        self.port, self.env = free_port(), clean_environment(self.folder, PGTZ="UTC")
        self._as_owner = {"env": self.env, "cwd": self.folder}
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._as_owner["user"] = "nobody"
        create = [server_program("initdb"), "-N", "-A", "trust", "-U", "tester", "-E", "UTF8"]
        create += ["--locale=C", "data"]
        subprocess.run(create, check=True, capture_output=True, **self._as_owner)
        serve = [server_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [*serve, "-p", str(self.port)], stdout=log, stderr=log, **self._as_owner
            )
        try:
            first = Database(self, "postgres")
            wait_until(lambda: first.run("SELECT").returncode == 0, "PostgreSQL", pause=0.05)
        except BaseException:
            self.__exit__()
            raise

    def database(self):
        name = f"shop_{secrets.token_hex(4)}"
        Database(self, "postgres")(f"CREATE DATABASE {name}")
        return Database(self, name)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)


class Database:
    def __init__(self, server, name):
        self.server, self.url = server, f"postgresql://tester@127.0.0.1:{server.port}/{name}"

    def command(self, sql):
        return [server_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", self.url, "-c", sql]

    def run(self, sql):
        options = {"env": self.server.env, "capture_output": True, "text": True}
        return subprocess.run(self.command(sql), **options)

    def __call__(self, sql):
        result = self.run(sql)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def rows(self, select):
        return json.loads(self(f"SELECT coalesce(json_agg(t), '[]') FROM ({select}) t"))
