"""Real Garage and SeaweedFS servers."""

import json
import secrets
import subprocess

from .common import free_port, program, wait_until
from .minio import Server


class Garage(Server):
    def start(self):
        self.key_id, self.secret = "GK" + secrets.token_hex(12), secrets.token_hex(32)
        rpc = f"127.0.0.1:{free_port()}"
        (self.folder / "garage.toml").write_text(
            f'metadata_dir = "{self.folder}/meta"\ndata_dir = "{self.data}"\n'
            f'replication_factor = 1\nrpc_bind_addr = "{rpc}"\nrpc_public_addr = "{rpc}"\n'
            f'rpc_secret = "{secrets.token_hex(32)}"\n'
            f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "127.0.0.1:{self.port}"\n'
        )
        garage = [program("garage"), "-c", self.folder / "garage.toml"]
        self.spawn([*garage, "server"])

        def ask(*words, check=True):
            return subprocess.run([*garage, *words], capture_output=True, text=True, check=check)

        wait_until(lambda: ask("status", check=False).returncode == 0, "Garage", pause=0.05)
        node = ask("node", "id", "-q").stdout.partition("@")[0]
        ask("layout", "assign", "-z", "here", "-c", "1G", node)
        ask("layout", "apply", "--version", "1")
        ask("key", "import", "--yes", self.key_id, self.secret)
        ask("key", "allow", "--create-bucket", self.key_id)


class SeaweedFs(Server):
    def start(self):
        keys = {"accessKey": self.key_id, "secretKey": self.secret}
        user = {"name": "tester", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "users.json").write_text(json.dumps({"identities": [user]}))
        command = [program("weed"), "server", "-s3", f"-dir={self.data}", "-ip=127.0.0.1"]
        command += ["-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += [f"-s3.config={self.folder}/users.json", f"-s3.port={self.port}"]
        command += ["-volume.max=1000", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"]
        ports = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        self.spawn([*command, *(f"-{name}={free_port()}" for name in [*ports, "s3.port.grpc"])])
