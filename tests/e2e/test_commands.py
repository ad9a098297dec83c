"""hourfs mount and hourfs unmount: options, early failures, and the end of a mount."""

import errno
import os
import re
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from rig.common import HOURFS, MIB, ROOT, free_port, is_mounted, random_bytes, wait_until
from rig.minio import Minio
from rig.mount import hourfs
from rig.proxy import refusal


@pytest.fixture
def refused(minio, bucket, env, work):
    """Tries a mount that must fail with a status, and gives what it said."""

    def attempt(status, *options, source=bucket.url, at=work, env=env):
        result = hourfs("mount", source, at, "--endpoint", minio.url, *options, env=env)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert not is_mounted(at) and minio.secret not in result.stderr
        return result.stderr

    return attempt


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--part-size", "1M"], "--part-size must be from 5M to 5G"),
        (["--memory=lots"], "--memory takes a size"),
        (["--memory=99999999999999999999G"], "--memory takes a size"),
        (["-o", "concurrency=0"], "--concurrency must be from 1"),
        (["--cache-ttl=-1"], "--cache-ttl takes a time"),
        (["--partition", "hourly"], "has no time field"),
        (["--timezone", "Europe/Berln"], "unknown time zone 'Europe/Berln'"),
        (["--sse", "rot13"], "--sse takes AES256"),
        (["--sse=AES256", "--sse-kms-key=k"], "--sse-kms-key needs"),
        (["--read-only=no"], "takes no value"),
        (["--region"], "--region needs a value"),
        (["--frobnicate"], "unknown option '--frobnicate'"),
        (["-o", "frobnicate"], "unknown mount option 'frobnicate'"),
        (["surplus"], "each is written NAME=SOURCE"),
    ],
)
def test_a_bad_option_is_a_usage_error(refused, options, complaint):
    assert complaint in refused(2, *options)


def test_a_bad_source_is_named(refused, work):
    assert "must be s3://" in refused(2, source="lake")
    assert "not a bucket name" in refused(1, source="s3://a@b/c")
    assert "No such file" in refused(1, source=f"file://{work}/missing")
    assert re.search("NoSuchBucket.*check the bucket's name", refused(1, source="s3://missing"))


def test_wrong_or_missing_keys_are_named(refused, env):
    assert "InvalidAccessKeyId" in refused(1, env={**env, "AWS_ACCESS_KEY_ID": "nobody"})
    said = refused(1, env={**env, "AWS_SECRET_ACCESS_KEY": "s3cr3t"})
    assert "check the secret access key" in said and "s3cr3t" not in said
    assert "no secret access key" in refused(1, env={**env, "AWS_SECRET_ACCESS_KEY": ""})
    assert "No credentials were sent" in refused(1, "--anonymous")


def test_a_bad_endpoint_is_named(refused, proxy):
    port = free_port()
    said = refused(1, f"--endpoint=http://127.0.0.1:{port}")
    assert f"127.0.0.1:{port}" in said and "check --endpoint" in said
    assert "must look like https://" in refused(1, "--endpoint=127.0.0.1:9000")
    assert "hunter2" not in refused(1, "--endpoint=http://me:hunter2@127.0.0.1")
    proxy.on("LIST", refusal(200, "<html>"))
    assert "cannot list" in refused(1, "--endpoint", proxy.url)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "too slow" in refused(1, f"--endpoint=http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_bad_mount_point_is_named(refused, mount, bucket, env, work):
    (work / "file").touch()
    assert "does not exist; create it" in refused(1, at=work / "missing")
    assert "is not a folder" in refused(1, at=work / "file")
    assert "outside the mount point" in refused(1, "--write-behind", work / "journal")
    assert "outside the source" in refused(1, source=f"file://{work.parent}")
    again = hourfs("mount", bucket.url, mount(), "--endpoint=http://127.0.0.1:1", env=env)
    assert again.returncode == 1 and "mounted already" in again.stderr


def test_the_manual_has_every_option(env):
    def options_in(page):
        return set(re.findall(r"^\| `(--[a-z-]+)|, `(--[a-z-]+)", (ROOT / page).read_text(), re.M))

    shared = {first or second for first, second in options_in("docs/configuration.md")}
    pages = {"mount": "configuration", "ingest": "ingest", "sct": "sct", "watch": "watch"}
    for command, page in pages.items():
        usage = hourfs(command, "--help", env=env).stdout
        options = set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", usage, re.M))
        own = {first or second for first, second in options_in(f"docs/{page}.md")}
        assert len(options) > 10 and own <= options <= own | shared
    assert hourfs(env=env).returncode == hourfs("mnt", env=env).returncode == 2


@pytest.mark.parametrize("option", ["--read-only", "-oro", "-oread_only"])
def test_read_only_refuses_every_change(mount, bucket, sh, option):
    bucket.put("f", b"x")
    mount(option, "--allow-delete")
    for change in ("echo > f", "touch f", "touch g", "rm f", "mv f g", "mkdir d"):
        assert "Read-only" in sh.fails(f"cd $M; {change}")
    assert sh("cat $M/f") == "x"


def test_libfuse_options_and_modes(mount, bucket):
    bucket.put("f")
    m = mount("-o", "noexec,default_permissions,umask=027", "--uid=12", "--gid=34")
    (line,) = [line for line in open("/proc/self/mounts") if f" {m} " in line]
    assert line.startswith(f"{bucket.url} {m} fuse.hourfs ")
    assert {"noexec", "nosuid", "nodev", "default_permissions"} <= set(line.split()[3].split(","))
    info = os.stat(m / "f")
    assert (info.st_mode, info.st_uid, info.st_gid) == (0o100640, 12, 34)


def test_other_users_get_in_only_with_allow_other(mount, refused, bucket):
    def as_nobody(m, script):
        user = {"user": 65534, "group": 65534, "extra_groups": []}
        return subprocess.run(["sh", "-ec", script], cwd=m, capture_output=True, **user).returncode

    if os.geteuid() != 0:
        if not re.search("^user_allow_other", Path("/etc/fuse.conf").read_text(), re.M):
            assert "user_allow_other" in refused(1, "-oallow_other")
        return
    bucket.put("f", b"x")
    assert as_nobody(mount(), "cat f") != 0
    shared = mount("-oallow_other")
    assert as_nobody(shared, "cat f") == 0 and as_nobody(shared, "echo > g") != 0
    assert as_nobody(mount("-oallow_other,umask=0"), "cp --preserve=timestamps f g") == 0
    assert len(bucket.keys()) == 2


@pytest.mark.parametrize("size", [10, 9 * MIB])
def test_encryption_and_storage_class(plain, env, tmp_path, size):
    key = "test-key:" + "A" * 43 + "="
    with Minio(tmp_path / "minio", MINIO_KMS_SECRET_KEY=key) as server:
        bucket, data = server.bucket(), random_bytes(size)
        at = {"source": bucket.url, "endpoint": server.url, "env": {**env, **server.credentials}}
        (plain("--sse=AES256", "--storage-class=reduced_redundancy", **at) / "a").write_bytes(data)
        (plain("--sse-kms-key=test-key", **at) / "b").write_bytes(data)
        a, b = bucket.head("a"), bucket.head("b")
        assert (a["ServerSideEncryption"], a["StorageClass"]) == ("AES256", "REDUCED_REDUNDANCY")
        assert b["ServerSideEncryption"] == "aws:kms" and b["SSEKMSKeyId"].endswith("test-key")
        m = plain(**at)
        assert (m / "a").read_bytes() == (m / "b").read_bytes() == bucket.get("b") == data
        for name in "ab":
            os.rename(m / name, m / f"{name}2")
        assert bucket.head("a2")["StorageClass"] == "REDUCED_REDUNDANCY"
        assert bucket.head("b2")["SSEKMSKeyId"] == b["SSEKMSKeyId"]


def test_https_verifies_the_certificate(plain, refused, env, tmp_path):
    with Minio(tmp_path / "minio", tls=True) as server:
        bucket, data = server.bucket(), random_bytes(20 * MIB)
        at = {"source": bucket.url, "env": {**env, **server.credentials}}
        assert "--ca-bundle" in refused(1, "--endpoint", server.url, **at)
        trust = f"--ca-bundle={server.certificate}"
        by_other_name = server.url.replace("127.0.0.1", "localhost")
        assert "localhost" in refused(1, trust, "--endpoint", by_other_name, **at)
        m = plain(trust, endpoint=server.url, **at)
        (m / "f").write_bytes(data)
        assert (m / "f").read_bytes() == bucket.get("f") == data


def test_unmount_waits_for_a_copy_under_way(plain, bucket, proxy, work, sh):
    (work / "f").write_bytes(random_bytes(20 * MIB))
    m, released = plain(), threading.Event()
    proxy.on("COMPLETE", lambda request: released.wait(60) and None)
    with sh.start("cp f $M/") as copy:
        wait_until(lambda: proxy.count("COMPLETE"), "the commit")
        threading.Timer(4, released.set).start()
        m.unmount()
    assert copy.returncode == 0 and bucket.keys() == ["f"]


def test_unmount_reports_what_a_shell_did_not(plain, proxy, sh):
    m = plain()
    proxy.on("PUT", refusal(403, "AccessDenied"), times=2)
    sh.run("echo x > $M/lost; echo x > $M/again; echo x > $M/again")
    result = m.try_unmount()
    assert result.returncode == 1 and not is_mounted(m.path)
    assert "'lost' was not stored: AccessDenied" in result.stderr and "again" not in result.stderr


def test_unmount_of_a_busy_dead_or_foreign_mount(plain, env, work):
    assert "no hourfs is mounted" in hourfs("unmount", work, env=env).stderr
    m = plain()
    held = os.open(m, os.O_RDONLY)
    assert "is in use" in m.try_unmount().stderr and is_mounted(m.path)
    os.close(held)
    os.kill(m.pid, signal.SIGKILL)
    assert m.has_ended(30)
    result = m.try_unmount()
    assert result.returncode == 1 and "had died" in result.stderr and not is_mounted(m.path)


def test_in_the_foreground_it_ends_on_a_signal(minio, bucket, env, work):
    command = [HOURFS, "mount", "-f", bucket.url, work, "--endpoint", minio.url]
    with subprocess.Popen(command, env=env) as daemon:
        try:
            wait_until(lambda: is_mounted(work), "the mount")
            (work / "empty").mkdir()
        finally:
            daemon.terminate()
    assert daemon.returncode == 0 and not is_mounted(work) and bucket.keys() == ["empty/"]


@pytest.mark.parametrize("end", ["unlink", "SIGTERM", "SIGKILL"])
def test_w8_no_upload_of_ours_is_left(plain, bucket, proxy, end):
    theirs = bucket.client.create_multipart_upload(Bucket=bucket.name, Key="f")["UploadId"]
    m, neighbour = plain(), open(plain() / "other", "wb", buffering=0)
    file = os.open(m / "f", os.O_WRONLY | os.O_CREAT)
    for writer in (file, neighbour.fileno()):
        os.write(writer, random_bytes(20 * MIB))
    assert len(bucket.uploads("f")) == 2
    if end == "unlink":
        os.unlink(m / "f")
    else:
        m.kill(signal.Signals[end])
    if end == "SIGKILL":
        assert len(bucket.uploads("f")) == 2
        plain()
    assert [upload["UploadId"] for upload in bucket.uploads("f")] == [theirs]
    try:
        os.close(file)
        assert end == "unlink"
    except OSError as error:
        assert end != "unlink" and error.errno == errno.ENOTCONN
    neighbour.close()
    assert bucket.versions() == ["other"]


def test_w8_an_abort_that_fails_is_made_up_for(plain, bucket, proxy):
    m = plain()
    proxy.on("PART", refusal(403, "AccessDenied"))
    proxy.on("ABORT", refusal(500, "InternalError"))
    with pytest.raises(PermissionError):
        (m / "f").write_bytes(random_bytes(9 * MIB))
    assert len(bucket.uploads("f")) == 1
    proxy.rule = None
    plain()
    assert bucket.uploads("f") == []
