"""Builds the project once with libFuzzer and the sanitizers, and gives each target a short, seeded
run. HOURFS_FUZZ_RUNS makes that longer."""

import base64
import fcntl
import gzip
import os
import struct
import subprocess

import pytest
from rig.common import BUILD, ROOT, clean_environment
from rig.listing_mock import page
from rig.scripted import string

FUZZ_BUILD = BUILD / "fuzz"
SETTINGS = [
    "-Db_sanitize=address,undefined",
    "-Db_lundef=false",
    "-Doptimization=0",
    "-Ddebug=false",
    "-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only",
]
SLOW = {"sftp_session", "ssh_settings", "unpack"}

PRIVATE_KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----\n" + base64.b64encode(
    b"openssh-key-v1\0" + string("none") * 2 + bytes(8) + string(string("ssh-ed25519"))
)
TAG = b"<Tag><Key>%s</Key><Value>%s</Value></Tag>"
SEEDS = {
    "arguments": [
        b"\0" b"1.5 GiB",
        b"\1sftp://a%40b@[::1]:22/~/out",
        b"\1s3://lake/a",
        b"\2[user\0word",
        b"\3https://[::1]:9000/base/",
        b"\4--memory\0" b"64M\0-opart_size=8M,ro\0--settle=2m\0--",
    ],
    "csv": [b'\0\xef\xbb\xbf"a",b\r\n1,"x ""y""\r\nz"\r\n', b"\2sep=;\nTitle\n\na;b;c\n1;2;3\n"],
    "journal": [
        b"(b'a/b', b'year=2027/', b'k', b'v', b'n', b'token', [b'a: b'], -1, 0, 0)",
        b"(b'a', b'', b'', b'', b'', b'token', [], 0, 9000000000000000000, 0)",
        b"(b'', b'', b'', b'', b'', b'', [], 0, 0, 0)",
        b"a'\"\\\n\xff7\0year=2027/\0key\0version\0name\0a: b",
    ],
    "key_url": [b"http://127.0.0.1:80/a?b#c", b"http://[::1]/@a", b"https://localhost.a/"],
    "lease": [b"hourfs lease 1\nhost\nboot\n%d\n34\ntoken\n" % pid for pid in (12, 0, 1 << 32)],
    "listing": [page(["a b", "c"], ["d/"], token="next").body],
    "names": [b"a/b/.orders~2.csv\0../../c/./d", b'"long enough\\\n\0/etc'],
    "parquet_footer": [
        b"\x15\2\x19\x2c\x48\1r\x15\2\0\x15\4\x38\1t\x6c\x8c\x11\x1c\x3c\0\0\0\0\0\0"
    ],
    "partition": [b"year=%Y/month=%m/day=%d/hour=%H\0a/year=2027/month=01/day=02/hour=06/b"],
    "proc": [
        b"1 (a) b) Z 1 1 1 0 -1 1024" + b" 9" * 45,
        b"1 (cut short)",
        b"Name:\tcp\nState:\tZ\nVmExe:\t0 kB\nSigPnd:\t0002\nShdPnd:\t4000\n",
        b"rsync\0-aT\0--temp-dir\0tmp\0",
    ],
    "profile": [b"[profile work]\nservices = s\n[services s]\ns3 =\n  a = b\n[work]\nc: d\n"],
    "s3_reply": [
        b'HTTP/1.1 200 OK\nETag: "e"\nContent-Length: 5\nx-amz-meta-mtime: -1.5\nx-amz-meta-a: b\n'
        b"x-amz-checksum-crc32c: 4waSgw==\nx-amz-checksum-type: FULL_OBJECT\n"
        b"x-amz-meta-hourfs-name: a%20b\nLast-Modified: Sat, 02 Jan 2027 06:00:00 GMT\0"
        b"<Tagging>" + TAG % (b"a", b"b") + TAG % (b"hourfs-mtime", b"1.5 0") + b"</Tagging>",
        b"HTTP/1.1 400 Bad\nx-amz-request-id: 1\0"
        b"<Error><Code>SlowDown</Code><Message>m</Message><Key>\1</Key><Region>r</Region></Error>",
        b"\0<R><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
        b"<SessionToken>t</SessionToken><Expiration>2027-01-02T06:00:00Z</Expiration></R>",
        b'\0{"Version":1,"AccessKeyId":"a","SecretAccessKey":"s","Token":"t",'
        b'"Expiration":"2027-01-02T06:00:00+01:00"}',
    ],
    "sct_sql": [
        b"arn:aws:iam::1:role/a\0CSV QUOTE '''' NULL AS '\\\\N';\0s\"\0t';--\0s3://b/\\'.gz\0r'",
        b"default\0FORMAT AS PARQUET\0s\0t\0a.parquet",
    ],
    "sct_task": [
        b'{"targetTableName":"../t","targetSchemaName":"s"}\0{"entries":[{"url":"%s",'
        b'"meta":{"content_length":7}}]}\0 1.gz%s' % (url, parity)
        for url in (b"s3://b/t/unit_1/c 1.gz", b"https://b/t/Unit_1/c%201.gz?a", b"t\\\\unit_1\\\\")
        for parity in (b"", b"\0")
    ]
    + [b'{"targetTableName": "t", broken'],
    "sftp_reply": [
        b"\x68\0\0\0\1\0\0\0\1\0\0\0\1a\0\0\0\0\x80\0\0\x0f" + bytes(32),
        b"\x65" + bytes(16),
    ],
    "sftp_session": [
        b"\7"
        + string(b"\2\0\0\0\3" + string("posix-rename@openssh.com") + string("1"))
        + string(b"\x67\0\0\0\1" + string("data"))
        + string(b"\x66\0\0\0\3" + string("handle"))
        + string(b"\x65\0\0\0\2" + bytes(12))
        + string(b"\xc9\0\0\0\4" + struct.pack(">4Q", 34000, 1 << 15, 1 << 15, 2))
    ],
    "sink_end": [b'{"a":1}\n{"a":', b'{"a":1}', b"a\nb"],
    "ssh_log": [
        b"\ndebug1: Executing proxy\ndebug1: Authenticating to h\r\ndebug1: Server host key: t "
        b"SHA256:a\n" + end + b"\0(u@host) Password:\0u"
        for end in (b"Host key verification failed", b"Permission denied (password)")
    ],
    "ssh_settings": [
        b"port 2\nciphers chacha20,aes-gcm\nhostkeyalgorithms rsa-sha2-256,a-cert-b\n"
        b"identityfile ~/a\0userknownhostsfile /a b ~/c\nh ssh-rsa a2V5\n@cert-authority * t k\0"
        + PRIVATE_KEY
    ],
    "unpack": [
        b"\0\3" + gzip.compress(b"a,b\n" * 9, mtime=0),
        b"\1\3\x28\xb5\x2f\xfd\x20\1\x09\0\0a",
        b"\2\0a\0\x3d\xd8\0\xde",
        b"\4\1a,b\n1,a",
        b"\6\1\x1b$B0!\x1b(Ba",
    ],
    "upload_note": [b"hourfs upload 1\nserver\nlake\na%20b\nid\n", b"a b\n%\0id\n"],
}


@pytest.fixture(scope="session")
def targets():
    """The folder of the programs. Workers share it, and a later run builds only what changed."""
    FUZZ_BUILD.mkdir(exist_ok=True)
    with open(FUZZ_BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FUZZ_BUILD / "build.ninja").exists():
            setup = ["meson", "setup", *SETTINGS, FUZZ_BUILD, ROOT]
            subprocess.run(setup, env={**os.environ, "CC": "clang"}, check=True)
        subprocess.run(["ninja", "-C", FUZZ_BUILD, "fuzzers"], check=True)
    return FUZZ_BUILD / "tests"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("target", sorted(path.stem for path in ROOT.glob("tests/fuzz/*.c")))
def test_fuzz(target, targets, tmp_path):
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(SEEDS[target]):
        (tmp_path / "corpus" / str(number)).write_bytes(seed)
    runs = os.environ.get("HOURFS_FUZZ_RUNS", "5000" if target in SLOW else "20000")
    # A zstd frame may ask for a window of 128 MiB.
    limits = [f"-malloc_limit_mb={160 if target == 'unpack' else 64}", "-timeout=60"]
    result = subprocess.run(
        [targets / f"fuzz_{target}", "-seed=1", f"-runs={runs}", *limits, "corpus"],
        cwd=tmp_path,
        env=clean_environment(tmp_path, G_SLICE="always-malloc"),
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0 and f"Done {runs} runs" in result.stderr, result.stderr[-8000:]
