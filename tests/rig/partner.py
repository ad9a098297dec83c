"""A folder on an SFTP server, with all that it takes to reach it through a Line."""

import os
import time

from .line import Line
from .ssh import Client


class Partner:
    def __init__(self, server, folder):
        self.server, self.root = server, folder / "outbox"
        self.root.mkdir(parents=True)
        self.line = Line(server.port)
        self.client = Client(folder / "ssh", server, self.line.port)
        self.url = f"sftp://partner{self.root}"
        self.options = list(self.client.options)
        self.password_file = folder / "password"
        if server.password:
            self.password_file.write_text(server.password + "\n")
            self.options += ["--password-file", self.password_file]

    def __truediv__(self, name):
        return self.root / name

    def put(self, name, content=b"", age=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if age is not None:
            os.utime(path, (time.time() - age,) * 2)
        return content

    def contents(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {str(path.relative_to(self.root)): path.read_bytes() for path in files}
