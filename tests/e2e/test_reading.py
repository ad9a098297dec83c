"""Promise R1, and riding out faults."""

import errno
import mmap
import os
import random
import signal
import subprocess
import threading
import time

import pytest
from rig.common import KIB, MIB, random_bytes, wait_until
from rig.proxy import HANG_UP, refusal


def bytes_fetched(proxy):
    ranges = [request.headers["range"][len("bytes=") :].split("-") for request in proxy.seen("GET")]
    return sum(int(last) - int(first) + 1 for first, last in ranges)


def read_on(file):
    """What a reader gets until the end of the file or ESTALE."""
    data = b""
    try:
        while chunk := file.read(MIB):
            data += chunk
    except OSError as error:
        assert error.errno == errno.ESTALE
        return data, False
    return data, True


@pytest.mark.parametrize("by", ["another client", "the mount", "a server that ignores If-Match"])
def test_r1_a_read_never_mixes_versions(plain, bucket, proxy, by):
    bucket.put("f", b"A" * 64 * MIB)
    m = plain("--cache-ttl=1m", "--memory=32M")
    with open(m / "f", "rb", buffering=0) as old:
        assert old.read(MIB) == b"A" * MIB
        if by == "the mount":
            (m / "f").write_bytes(b"B" * 80 * MIB)
        else:
            bucket.put("f", b"B" * 80 * MIB)
        if "ignores" in by:
            proxy.on("GET", lambda request: serve_regardless(bucket, request))
        assert (m / "f").read_bytes() == b"B" * 80 * MIB
        rest, complete = read_on(old)
    assert b"B" not in rest and (not complete or len(rest) == 63 * MIB)


def serve_regardless(bucket, request):
    got = bucket.client.get_object(Bucket=bucket.name, Key="f", Range=request.headers["range"])
    reply = refusal(206, "", etag=got["ETag"], content_range=got["ContentRange"])
    reply.body = got["Body"].read()
    return reply


def test_r1_opening_sees_a_change_or_a_removal_at_once(plain, bucket):
    bucket.put("f", b"")
    m = plain("--cache-ttl=1m")
    for body in (b"", b"one", b"other"):
        bucket.put("f", body)
        assert (m / "f").read_bytes() == body
    bucket.delete("f")
    with pytest.raises(FileNotFoundError):
        (m / "f").read_bytes()


def test_r1_sequential_reads_fetch_parallel_ranges_once(plain, bucket, proxy):
    data = random_bytes(64 * MIB + 3)
    bucket.put("f", data)
    m = plain()
    with open(m / "f", "rb", buffering=0) as file:
        assert b"".join(iter(lambda: file.read(100_000), b"")) == data
    assert proxy.most_in_flight >= 4
    assert len(data) <= bytes_fetched(proxy) < len(data) * 1.25


@pytest.mark.parametrize("length", [4 * KIB, 256 * KIB, MIB])
def test_r1_random_reads_do_not_over_fetch(plain, bucket, proxy, length):
    data, places = random_bytes(200 * MIB), random.Random(1)
    bucket.put("f", data)
    with open(plain() / "f", "rb", buffering=0) as file:
        for _ in range(30):
            at = places.randrange(len(data))
            assert os.pread(file.fileno(), length, at) == data[at : at + length]
    assert bytes_fetched(proxy) < MIB + 30 * (length + 8 * KIB) * 1.5


def test_r1_a_small_file_is_one_request(mount, bucket, proxy):
    bucket.put("f", random_bytes(900 * KIB))
    assert (mount() / "f").read_bytes() == random_bytes(900 * KIB)
    assert proxy.count("GET", "HEAD") == 1


@pytest.mark.parametrize("size", [1000, 40 * MIB])
def test_files_can_be_mapped(plain, minio, bucket, size):
    """Not through the proxy: a page fault would hold the interpreter that it runs in."""
    bucket.put("f", random_bytes(size))
    with open(plain(endpoint=minio.url) / "f", "rb") as file:
        with mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED, mmap.PROT_READ) as mapping:
            assert mapping[:] == random_bytes(size)


def test_a_range_that_is_cut_off_is_fetched_again(plain, bucket, proxy):
    def cut(request):
        reply = proxy.forward(request)
        reply.body, reply.headers["connection"] = reply.body[:1000], "close"
        return reply

    bucket.put("f", random_bytes(5 * MIB))
    m = plain()
    proxy.on("GET", cut, times=3)
    assert (m / "f").read_bytes() == random_bytes(5 * MIB)


def test_an_outage_ends_in_an_error_and_the_mount_recovers(plain, bucket, proxy, sh):
    bucket.put("d/f", b"x")
    m = plain("--retry-timeout=1s")
    sh("ls $M")
    proxy.rule = lambda request: HANG_UP
    assert "Input/output error" in sh.fails("cat $M/d/f")
    proxy.rule = None
    assert sh("cat $M/d/f") == "x"
    assert "check --endpoint and the network" in m.log


@pytest.mark.parametrize("kind, command", [("LIST", "ls"), ("GET", "cat")])
def test_ctrl_c_ends_a_waiting_read(plain, bucket, proxy, kind, command):
    bucket.put("f", b"x")
    m, released = plain(), threading.Event()
    proxy.on(kind, lambda request: released.wait(120) and None)
    with subprocess.Popen([command, m / "f"], preexec_fn=default_interrupt) as reader:
        try:
            wait_until(lambda: proxy.count(kind), "the request")
            reader.send_signal(signal.SIGINT)
            assert reader.wait(20) == -signal.SIGINT
        finally:
            released.set()


def default_interrupt():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("options", [[], ["--memory=16M"], ["--concurrency=1"]])
def test_r1_a_copy_out_fetches_each_byte_once(plain, bucket, proxy, work, sh, options):
    data = random_bytes(50 * MIB + 3)
    bucket.put("f", data)
    plain(*options)
    sh("cp $M/f copy")
    assert (work / "copy").read_bytes() == data and bytes_fetched(proxy) == len(data)


@pytest.fixture
def small_files(bucket):
    files = {f"d{number % 3}/f{number:02}": random_bytes(2000, number) for number in range(60)}
    for key, content in files.items():
        bucket.put(key, content)
    return files


@pytest.mark.parametrize("copy", ["cp -r $M/d* .", "tar -C $M -c d0 d1 d2 | tar -x"])
def test_r1_a_tree_of_small_files_is_fetched_ahead_each_once(
    mount, proxy, sh, work, small_files, copy
):
    mount("--cache-ttl=1m")
    proxy.on("GET", lambda request: time.sleep(0.05))
    sh(copy)
    assert {key: (work / key).read_bytes() for key in small_files} == small_files
    assert proxy.count("GET") == len(small_files) and proxy.most_in_flight > 8


def test_r1_what_was_fetched_ahead_serves_no_later_program(plain, bucket, proxy, sh, small_files):
    plain("--cache-ttl=1m")
    sh("cat $M/d1/f01 $M/d1/f04 $M/d2/f02 >/dev/null")
    assert proxy.count("GET") == 3
    sh("cat $M/d0/f0[036] >/dev/null")
    wait_until(lambda: "d0/f09" in {get.key for get in proxy.seen("GET")}, "the fetch")
    wait_until(lambda: proxy.in_flight == 0, "its reply")
    bucket.put("d0/f09", b"new")
    assert sh("cat $M/d0/f09") == "new"
