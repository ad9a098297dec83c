"""Which source of keys wins, with botocore as the reference, and how keys are renewed."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rig.common import MIB, random_bytes, wait_until
from rig.key_services import KeyServices, key_id_of
from rig.listing_mock import page
from rig.mount import hourfs
from rig.proxy import Reply, refusal

ARN = "arn:aws:iam::123456789012:role/"
PROCESS = json.dumps({"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "secret-process"})
# The Debian package's botocore is older than the variable that moves STS.
BOTOCORE = """
import os, sys, botocore.session
session = botocore.session.Session(profile=sys.argv[1] or None)
create = session.create_client
url = os.environ["AWS_ENDPOINT_URL_STS"]
session.create_client = lambda *names, **more: create(*names, **more, endpoint_url=url)
print(session.get_credentials().access_key)
"""


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = secret-{name}\n"


def role(name, source):
    return f"role_arn = {ARN}{name}\n{source}\n"


class Setup:
    def __init__(self, env, services, proxy):
        self.home, self.services, self.proxy = Path(env["HOME"]), services, proxy
        self.env = {name: value for name, value in env.items() if "ACCESS_KEY" not in name}
        self.env.update(AWS_ENDPOINT_URL_STS=services.url, AWS_DEFAULT_REGION="us-east-1")
        (self.home / ".aws").mkdir()
        (self.home / "token").write_text("oidc")

    def save(self, name, text):
        path = self.home / ".aws" / name
        path.write_text((path.read_text() if path.exists() else "[default]\n") + text)

    def add(self, source):
        url, token = self.services.url, str(self.home / "token")
        self.env.update(
            {
                "environment": {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "secret-env"},
                "web": {"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": ARN + "web"},
                "container": {
                    "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/container",
                    "AWS_CONTAINER_AUTHORIZATION_TOKEN": "Bearer t",
                },
                "instance": {
                    "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{url}/",
                    "AWS_EC2_METADATA_DISABLED": "false",
                },
            }.get(source, {})
        )
        files = {
            "role": ("config", role("r", "credential_source = EcsContainer")),
            "file": ("credentials", keys("file")),
            "process": ("config", f"credential_process = echo '{PROCESS}'\n"),
            "config": ("config", keys("config")),
        }
        if source in files:
            self.save(*files[source])

    def run(self, *options):
        self.proxy.rule = lambda request: page()
        self.proxy.forget()
        command = ["watch", "s3://b", "--once", "--endpoint", self.proxy.url, "--verbose"]
        result = hourfs(*command, *options, env=self.env)
        assert "secret-" not in result.stderr
        return result

    def ours(self, *options):
        result = self.run(*options)
        assert result.returncode == 0, result.stderr
        return key_id_of(self.proxy.requests[0])

    def agreed(self, profile=""):
        ours = self.ours(*([f"--profile={profile}"] if profile else []))
        command = [sys.executable, "-c", BOTOCORE, profile]
        assert subprocess.check_output(command, env=self.env, text=True).strip() == ours
        return ours


@pytest.fixture
def aws(env, proxy):
    services = KeyServices()
    yield Setup(env, services, proxy)
    services.stop()


def test_each_source_beats_those_below_it(aws):
    winners = {
        "instance": "instance",
        "container": "container.Bearer-t",
        "config": "config",
        "process": "process",
        "file": "file",
        "web": "web.by.oidc",
        "role": "r.by.container.Bearer-t",
        "environment": "env",
    }
    for source, winner in winners.items():
        aws.add(source)
        assert aws.agreed() == winner
    aws.save("config", "[profile named]\n" + keys("named"))
    assert aws.agreed("named") == "named"


def test_roles_are_assumed_in_a_chain(aws):
    profiles = {
        "base": keys("base"),
        "one": role("one", "source_profile = base"),
        "two": role("two", "source_profile = one\nexternal_id = a&b=c\nduration_seconds = 900"),
        "own": role("own", "source_profile = own") + keys("self"),
        "web": role("web", f"web_identity_token_file = {aws.home}/token"),
        "after": role("after", "source_profile = web"),
    }
    aws.save("config", "".join(f"[profile {name}]\n{text}" for name, text in profiles.items()))
    assert aws.agreed("two") == "two.by.one.by.base"
    assert {"ExternalId": "a&b=c", "DurationSeconds": "900"}.items() < aws.services.forms[1].items()
    assert aws.agreed("own") == "own.by.self"
    assert aws.agreed("after") == "after.by.web.by.oidc"


def test_a_source_that_fails_is_named_and_no_later_one_is_used(aws):
    aws.add("web")
    aws.add("instance")
    (aws.home / "token").write_text("secret-stale")
    result = aws.run()
    assert (
        result.returncode == 1 and f"{ARN}web" in result.stderr and "AccessDenied" in result.stderr
    )
    assert aws.proxy.requests == []


def test_a_pods_token_is_read_from_its_file_and_passes_no_proxy(aws):
    aws.add("container")
    aws.env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(aws.home / "token")
    aws.env["http_proxy"] = aws.proxy.url
    aws.services.on("LIST", Reply(503), times=1)
    assert aws.ours() == "container.oidc"
    # Were the guard to fail, the request would still end at the proxy above.
    aws.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = "http://keys.invalid/container"
    assert "loopback" in aws.run().stderr and aws.proxy.requests == []


def test_with_no_role_or_no_instance_requests_are_anonymous(aws):
    aws.add("instance")
    aws.services.on("GET", Reply(404))
    assert aws.ours() == ""
    aws.services.on("PUT", Reply(403))
    assert aws.ours() == ""
    aws.services.forget()
    aws.env["AWS_EC2_METADATA_DISABLED"] = "true"
    assert aws.ours() == "" and aws.services.requests == []


@pytest.fixture
def issued(aws, minio):
    """The mock hands out real keys. Gives when each was made."""
    times = {}

    def issue(name):
        made = tuple(minio.temporary_credentials().values())
        times[made[0]] = time.time()
        return made

    aws.services.issue = issue
    return times


@pytest.mark.parametrize("source", ["web", "container", "instance"])
def test_keys_are_renewed_in_mid_upload_before_they_expire(aws, issued, plain, bucket, source):
    aws.add(source)
    aws.services.seconds = 3
    m, data = plain(env=aws.env), random_bytes(40 * MIB)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(data[: 20 * MIB])
        wait_until(lambda: aws.proxy.count("PART"), "a part")
        before = len(issued)
        wait_until(lambda: len(issued) >= before + 2, "two renewals")
        file.write(data[20 * MIB :])
    assert bucket.get("f") == data and aws.proxy.count("CREATE") == 1
    assert key_id_of(aws.proxy.seen("COMPLETE")[0]) in list(issued)[before:]


def test_keys_that_are_refused_early_are_replaced_but_not_from_elsewhere(
    aws, issued, plain, bucket
):
    aws.add("container")
    m = plain(env=aws.env)
    aws.proxy.rule = lambda r: key_id_of(r) == list(issued)[0] and refusal(400, "ExpiredToken")
    (m / "f").write_text("x")
    assert bucket.get("f") == b"x" and len(issued) == 2

    aws.add("file")
    aws.proxy.rule = lambda r: refusal(400, "ExpiredToken")
    aws.proxy.forget()
    for _ in range(10):
        with pytest.raises(PermissionError):
            (m / "g").write_text("x")
        time.sleep(0.15)
    assert set(map(key_id_of, aws.proxy.requests)) == {list(issued)[1]}
