"""Each command runs with no more than the IAM actions that the manual gives for it, and fails
without those that it rests on. MinIO enforces the policies."""

import json
import re
import subprocess

import pytest
from rig.common import HOURFS, MIB, ROOT, random_bytes
from rig.sct_export import Export


def documented(purpose):
    """A row of the table, with the row that it builds on."""
    manual = (ROOT / "docs/configuration.md").read_text().partition("## Permissions")[2]
    row = re.search(rf"^\| {re.escape(purpose)} \| (.*) \|$", manual, re.M)[1]
    base = re.match(r"those to (\w+)", row)
    return set(re.findall(r"`(s3:\w+)`", row)) | (documented(base[1]) if base else set())


@pytest.fixture
def allow(minio, env):
    def make(actions):
        statement = {"Effect": "Allow", "Action": sorted(actions), "Resource": "arn:aws:s3:::*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        return {**env, **minio.temporary_credentials(Policy=policy)}

    return make


def refusals(proxy):
    """Records what the server denies from now on."""
    denied = []

    def note(request):
        reply = proxy.forward(request)
        denied.extend([request.kind] * (reply.status == 403))
        return reply

    proxy.rule = note
    return denied


def test_a_mount_reads_writes_and_removes(mount, bucket, proxy, allow, sh, work):
    (work / "f").write_bytes(random_bytes(9 * MIB))
    denied = refusals(proxy)
    mount(env=allow(documented("write")))
    sh("touch -d @1577836800 f; cp -p f $M/; echo a >$M/g; echo b >>$M/g; rsync -a f $M/h")
    assert sh.run("""perl -e 'print "x" x 2e7; kill 9, $$' >$M/k""").returncode != 0
    mount(env=allow(documented("read")))
    assert sh("cmp f $M/f; stat -c %Y $M/f; find $M -type f | wc -l") == "1577836800\n3\n"
    mount("--allow-delete", env=allow(documented("remove or rename")))
    sh("mv $M/f $M/e; rm $M/e $M/g $M/h")
    assert bucket.contents() == {} and denied == []

    mount(env=allow(documented("read")))
    assert "Permission denied" in sh.fails("cp f $M/")


def test_a_mount_of_all_buckets(mount, bucket, allow, sh):
    mount(source="s3://", env=allow(documented("mount `s3://`")))
    assert bucket.name in sh("ls $M").split()


def test_ingest(ingest, partner, proxy, allow):
    partner.put("f", content := random_bytes(9 * MIB))
    ingest.env, denied = allow(documented("`ingest`")), refusals(proxy)
    assert ingest() == {"f": "landed"} and ingest.by_name() == {"f": [content]} and denied == []


def test_watch(watch, bucket, proxy, allow):
    bucket.put("a.csv", b"a\n" + b"1" * 3 * MIB + b"\n")
    watch.source, watch.env, denied = bucket.url, allow(documented("`watch`")), refusals(proxy)
    assert watch.files() == ["a.csv"] and denied == []


def test_sct(bucket, proxy, allow, work):
    export = Export(work / "export")
    export.task("s", "t")
    for key, path in export.files().items():
        bucket.put(key, path.read_bytes())
    denied = refusals(proxy)
    command = [HOURFS, "sct", bucket.url, "--iam-role=default", "--endpoint", proxy.url]
    for _ in range(2):
        subprocess.run(command, env=allow(documented("`sct` on `s3://`")), cwd=work, check=True)
    assert bucket.keys("new-manifest-file/") == ["new-manifest-file/s.t.manifest"] and denied == []
