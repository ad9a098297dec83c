"""A real MinIO server, and boto3 as the independent client that checks it."""

import functools
import secrets
import subprocess
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import botocore.handlers
import botocore.session

from .common import clean_environment, free_port, program, wait_until


def make_certificate(folder):
    folder.mkdir(parents=True)
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=hourfs test"]
        + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        + ["-addext", "subjectAltName=IP:127.0.0.1"]
        + ["-keyout", folder / "private.key", "-out", folder / "public.crt"],
        check=True,
        capture_output=True,
    )
    return folder / "public.crt"


class Server:
    """Any S3 server. A subclass has `start`, which calls `spawn`."""

    def __init__(self, folder, tls=False, region="us-east-1"):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.data.mkdir(parents=True, exist_ok=True)
        self.key_id, self.secret = "tester", secrets.token_hex(16)
        self.port, self.process = free_port(), None
        self.scheme = "https" if tls else "http"
        self.url = f"{self.scheme}://127.0.0.1:{self.port}"
        self.certificate = make_certificate(self.folder / "certs") if tls else None
        try:
            self.start()
            self._make_client(region)
            wait_until(self._answers, type(self).__name__, pause=0.05)
        except BaseException:
            self.stop()
            raise

    def spawn(self, command, **settings):
        options = {"env": clean_environment(self.folder, **settings), "cwd": self.folder}
        with open(self.folder / "server.log", "wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def _make_client(self, region):
        session = botocore.session.Session()
        for setting in ("config_file", "credentials_file"):
            session.set_config_variable(setting, "/dev/null")
        self._connect = functools.partial(
            boto3.Session(botocore_session=session).client,
            endpoint_url=self.url,
            aws_access_key_id=self.key_id,
            aws_secret_access_key=self.secret,
            region_name=region,
            verify=self.certificate and str(self.certificate),
            config=botocore.config.Config(
                retries={"max_attempts": 0}, proxies={}, max_pool_connections=16
            ),
        )
        self.client, self._sts = self._connect("s3"), self._connect("sts")
        # After an empty body, "Expect: 100-continue" leaves botocore's connection out of step.
        self.client.meta.events.unregister("before-call.s3", botocore.handlers.add_expect_header)

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError("the server ended: " + (self.folder / "server.log").read_text())
        try:
            return self.client.list_buckets()
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return None

    @property
    def credentials(self):
        return {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret}

    def bucket(self, versioned=False, end=""):
        return Bucket(self, f"lake-{secrets.token_hex(4)}{end}", versioned)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()


class Minio(Server):
    def __init__(self, folder, tls=False, flags=(), **settings):
        self.flags, self.settings = flags, settings
        super().__init__(folder, tls, settings.get("MINIO_SITE_REGION", "us-east-1"))

    def start(self):
        self.spawn(
            [program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{self.port}"]
            + ["--certs-dir", self.folder / "certs", *self.flags, self.data],
            MINIO_ROOT_USER=self.key_id,
            MINIO_ROOT_PASSWORD=self.secret,
            MINIO_UPDATE="off",
            MINIO_BROWSER="off",
            MINIO_CALLHOME_ENABLE="off",
            MINIO_SCANNER_SPEED="slowest",
            MINIO_PROMETHEUS_AUTH_TYPE="public",
            **self.settings,
        )

    def temporary_credentials(self, **limits):
        role = {"RoleArn": "arn:minio:iam:::role/tester", "RoleSessionName": "test"}
        keys = self._sts.assume_role(**role, **limits)["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
            "AWS_SESSION_TOKEN": keys["SessionToken"],
        }


class Bucket:
    def __init__(self, server, name, versioned):
        self.server, self.client, self.name = server, server.client, name
        self.url = f"s3://{name}"
        self.client.create_bucket(Bucket=name)
        if versioned:
            self.client.put_bucket_versioning(
                Bucket=name, VersioningConfiguration={"Status": "Enabled"}
            )

    def _pages(self, call, field, **arguments):
        pages = self.client.get_paginator(call).paginate(Bucket=self.name, **arguments)
        return [item for page in pages for item in page.get(field, [])]

    def put(self, key, body=b"", **arguments):
        self.client.put_object(Bucket=self.name, Key=key, Body=body, **arguments)

    def put_many(self, keys):
        """One-byte objects in an unversioned bucket. All but the first are copied inside MinIO's
        folder, which takes seconds where PUTs would take minutes."""
        first, *others = keys
        self.put(first, b"x")
        folder = self.server.data / self.name
        stored = (folder / first / "xl.meta").read_bytes()
        for key in others:
            (folder / key).mkdir(parents=True)
            (folder / key / "xl.meta").write_bytes(stored)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def head(self, key, **arguments):
        return self.client.head_object(Bucket=self.name, Key=key, **arguments)

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        return [item["Key"] for item in self._pages("list_objects_v2", "Contents", Prefix=prefix)]

    def contents(self):
        """Every object but the markers of empty folders."""
        return {key: self.get(key) for key in self.keys() if not key.endswith("/")}

    def versions(self):
        """A key for each version of a file that was ever stored, if the bucket is versioned."""
        versions = self._pages("list_object_versions", "Versions")
        return sorted(item["Key"] for item in versions if not item["Key"].endswith("/"))

    def uploads(self, key):
        """MinIO lists open uploads reliably only for an exact key."""
        return self._pages("list_multipart_uploads", "Uploads", Prefix=key)
