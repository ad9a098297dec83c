"""Where credentials, region and endpoint come from, and following the server's corrections."""

import email.utils
import json
import re
import time
from datetime import datetime
from pathlib import Path

import pytest
from rig.common import MIB, random_bytes
from rig.listing_mock import page
from rig.minio import Minio
from rig.mount import Mount, hourfs
from rig.proxy import refusal

CLEAN = "[work]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n"
AS_SAVED = {
    "clean": CLEAN,
    "from Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "comments and gaps": "; keys\n\n[ work ] # ours\n\n# id\n" + CLEAN[7:].rstrip(),
    "capitals, colons": "[work]\nAWS_ACCESS_KEY_ID={id}\nAWS_Secret_Access_Key:\t{secret}  \n",
    "indented": CLEAN.replace("\naws", "\n  aws"),
    "nested": CLEAN + "s3 =\n  aws_access_key_id = nested\n[other]\naws_access_key_id = other\n",
}


@pytest.fixture
def keyless(env):
    return {name: value for name, value in env.items() if "ACCESS_KEY" not in name}


@pytest.fixture
def save(minio, env):
    def write(name, text):
        path = Path(env["HOME"], ".aws", name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.format(id=minio.key_id, secret=minio.secret).encode())

    return write


def scope_of(request):
    """The key id, date and region that a request is signed with."""
    return request.headers["authorization"].split("Credential=")[1].split("/")[:3]


@pytest.mark.parametrize("style", AS_SAVED)
def test_a_credentials_file_as_people_save_it(plain, bucket, keyless, save, style):
    save("credentials", AS_SAVED[style])
    (plain(env={**keyless, "AWS_PROFILE": "work"}) / "f").write_text("x")
    assert bucket.keys() == ["f"]


def test_the_environment_beats_a_profile_unless_the_option_names_it(plain, env, save):
    save("credentials", CLEAN + "[bad]\naws_access_key_id=a\naws_secret_access_key=b\n")
    assert plain(env={**env, "AWS_PROFILE": "bad"}).pid
    assert plain("--profile=work", env={**env, "AWS_ACCESS_KEY_ID": "nobody"}).pid


@pytest.mark.parametrize(
    "setting", ["endpoint_url = {url}", "services = s\n[services s]\ns3 =\n  endpoint_url = {url}"]
)
def test_the_config_file_gives_keys_region_and_endpoint(
    bucket, proxy, keyless, save, work, setting
):
    profile = CLEAN.replace("[work]", "[profile work]") + "region = eu-north-1\n"
    save("config", profile + setting.format(url=proxy.url))
    # Should the endpoint be missed, the request goes to a closed port and not to AWS.
    fenced = {**keyless, "https_proxy": "http://127.0.0.1:1"}
    Mount(bucket.url, work / "m", ["--profile=work"], fenced).close()
    assert scope_of(proxy.requests[0])[2] == "eu-north-1"


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("[other]\n", "no AWS profile 'work'"),
        ("[work]\ntopsecret\n", "line 2 of"),
        ("[work]\naws_access_key_id = a\n", "no secret access key"),
        (CLEAN + "role_arn = arn:aws:iam::1:role/r\n", "neither source_profile"),
        ("[work]\nrole_arn = r\nsource_profile = work\n", "in a circle"),
        ("[work]\nrole_arn = r\nsource_profile = x\nmfa_serial = 1\n", "mfa_serial"),
        (CLEAN + "sso_session = s\n", "credential_process = aws"),
        ("[work]\nlogin_session = s\n", "credential_process = aws"),
        ("[work]\ncredential_process = echo topsecret\n", "no JSON"),
        ("[work]\ncredential_process = sh -c 'exit 3' topsecret\n", "code 3"),
        ("[\0w\0o\0", "not UTF-8"),
    ],
)
def test_a_profile_that_cannot_be_used_is_named(minio, keyless, save, work, text, complaint):
    save("credentials", text)
    said = hourfs("mount", "s3://b", work, "--profile=work", "--endpoint", minio.url, env=keyless)
    assert said.returncode == 1 and complaint in said.stderr and "topsecret" not in said.stderr


def test_a_public_bucket_needs_no_credentials(mount, bucket, proxy, keyless):
    bucket.put("f", b"public")
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": ["*"]},
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    for make in (lambda: mount(env=keyless), lambda: mount("--anonymous")):
        assert (make() / "f").read_text() == "public"
        assert not any("authorization" in request.headers for request in proxy.requests)


def test_a_session_token_is_signed_and_never_logged(plain, minio, bucket, env):
    token = minio.temporary_credentials()
    m = plain("--verbose", env={**env, **token})
    (m / "f").write_text("x")
    assert bucket.keys() == ["f"] and "PUT" in m.log
    assert token["AWS_SESSION_TOKEN"] not in m.log and token["AWS_SECRET_ACCESS_KEY"] not in m.log


def test_rotated_keys_are_picked_up_in_mid_upload(plain, minio, bucket, proxy, keyless, save):
    first = minio.temporary_credentials()
    save("credentials", "[work]\n" + "".join(f"{name}={value}\n" for name, value in first.items()))
    m, data = plain("--profile=work", env=keyless), random_bytes(40 * MIB)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(data[: 16 * MIB])
        save("credentials", CLEAN)
        proxy.rule = lambda r: "x-amz-security-token" in r.headers and refusal(400, "ExpiredToken")
        file.write(data[16 * MIB :])
    assert bucket.get("f") == data and proxy.count("CREATE") == 1


def test_a_real_server_in_another_region(plain, env, tmp_path):
    with Minio(tmp_path / "minio", MINIO_SITE_REGION="eu-west-3") as server:
        bucket = server.bucket()
        m = plain(source=bucket.url, endpoint=server.url, env={**env, **server.credentials})
        (m / "f").write_text("x")
        assert bucket.keys() == ["f"]


@pytest.mark.parametrize("status", [301, 307, 400])
def test_a_redirect_is_followed_once_and_keeps_the_endpoint(plain, bucket, proxy, status):
    elsewhere = refusal(status, "Redirect", x_amz_bucket_region="us-gov-west-1", location="/x")
    proxy.rule = lambda request: scope_of(request)[2] != "us-gov-west-1" and elsewhere
    (plain() / "f").write_text("x")
    assert bucket.keys() == ["f"]
    assert {scope_of(request)[2] for request in proxy.requests} == {"us-gov-west-1"}


def test_each_bucket_keeps_its_own_region_and_may_have_dots(plain, minio, proxy, sh):
    homes = {minio.bucket().name: "eu-west-1", minio.bucket(end=".with.dots").name: "ap-south-1"}

    def home_of(request):
        return homes.get(re.split("[/?]", request.target)[1], "us-east-1")

    def send_home(request):
        astray = scope_of(request)[2] != home_of(request)
        return astray and refusal(301, "PermanentRedirect", x_amz_bucket_region=home_of(request))

    plain(source="s3://")
    proxy.rule = send_home
    for name in [*homes, *homes]:
        assert sh(f"echo {name} >>$M/{name}/f; tail -1 $M/{name}/f") == f"{name}\n"
    assert sum(scope_of(request)[2] != home_of(request) for request in proxy.requests) == 2


def test_endless_redirects_fail_and_name_the_region(proxy, env, work):
    proxy.rule = lambda r: refusal(301, "Moved", x_amz_bucket_region=f"r{len(proxy.requests)}")
    said = hourfs("mount", "s3://b", work, "--endpoint", proxy.url, env=env)
    assert said.returncode == 1 and "region r6" in said.stderr and len(proxy.requests) == 6


def test_the_servers_clock_is_learned(plain, proxy, sh):
    ahead = 1200

    def skewed(request):
        signed = datetime.strptime(request.headers["x-amz-date"], "%Y%m%dT%H%M%S%z").timestamp()
        date = email.utils.formatdate(time.time() + ahead, usegmt=True)
        if abs(time.time() + ahead - signed) > 900:
            return refusal(403, "RequestTimeTooSkewed", date=date)
        return page([f"{ahead}"])

    proxy.rule = skewed
    plain("--cache-ttl=0")
    assert sh("ls $M") == "1200\n"
    ahead = -1200
    assert sh("ls $M") == "-1200\n"


def test_requests_go_through_the_environments_proxy(plain, minio, bucket, proxy, env):
    def as_a_proxy(request):
        assert request.target.startswith(minio.url)
        request.target = request.target.removeprefix(minio.url)

    proxy.rule = as_a_proxy
    (plain(endpoint=minio.url, env={**env, "http_proxy": proxy.url}) / "f").write_text("x")
    assert bucket.get("f") == b"x" and "PUT" in [request.method for request in proxy.requests]
