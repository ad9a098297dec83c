"""Promises W1, W2 and W7: what close means, streaming, and races."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig.common import KIB, MIB, peak_memory, random_bytes, wait_until
from rig.proxy import HANG_UP, Reply, refusal

SMALL_AND_LARGE = pytest.mark.parametrize(
    "size, publishing", [(1000, "PUT"), (20 * MIB, "COMPLETE")], ids=["small", "large"]
)


@pytest.mark.parametrize(
    "size", [0, 1, 128 * KIB + 1, 8 * MIB, 8 * MIB + 1, 16 * MIB, 41 * MIB + 7]
)
def test_w1_close_means_stored_with_a_checksum(mount, bucket, clock, size):
    m, data = mount(), random_bytes(size)
    (m / "f").write_bytes(data)
    m.kill()
    assert bucket.contents() == {f"{clock.partition()}f": data}
    assert "ChecksumCRC32C" in bucket.head(f"{clock.partition()}f", ChecksumMode="ENABLED")


@pytest.mark.parametrize("size", [1000, 20 * MIB + 5])
def test_w1_fsync_stores_and_writing_goes_on(either, bucket, size):
    m, data = either(), random_bytes(size)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(data)
        os.fsync(file.fileno())
        assert bucket.contents() == {f"{either.at}f": data}
        file.write(b"more")
    assert bucket.contents() == {f"{either.at}f": data + b"more"}


@pytest.mark.parametrize("kind", ["PUT", "CREATE", "PART", "COMPLETE"])
def test_w1_a_refused_write_fails_and_keeps_the_old_object(plain, bucket, proxy, work, sh, kind):
    bucket.put("old", b"old")
    (work / "new").write_bytes(random_bytes(100 if kind == "PUT" else 30 * MIB))
    m = plain()
    proxy.on(kind, refusal(403, "AccessDenied", x_amz_request_id="R123"))
    assert "Permission denied" in sh.fails("cp new $M/old")
    assert sh("cat $M/old") == "old"
    assert bucket.versions() == ["old"] and bucket.uploads("old") == []
    assert "'old' was not stored: AccessDenied" in m.log and "R123" in m.log


def test_w1_a_refused_rename_keeps_its_source(plain, bucket, proxy, sh):
    bucket.put("old", b"old")
    plain()
    proxy.on("PUT", refusal(403, "AccessDenied"))
    sh.fails("mv $M/old $M/new")
    assert sh("cat $M/old; ls $M") == "oldold\n"


@pytest.mark.parametrize("appends", [False, True])
@pytest.mark.parametrize("size, kind", [(1000, "PUT"), (20 * MIB, "PART")])
def test_w1_a_byte_flipped_on_the_way_is_caught(plain, bucket, proxy, size, kind, appends):
    def flip(request):
        request.body = bytes([request.body[0] ^ 1]) + request.body[1:]

    old, data = random_bytes(size, 1) if appends else b"", random_bytes(size)
    bucket.put("f", old)
    m = plain()
    proxy.on(kind, flip, times=1)
    with open(m / "f", "ab" if appends else "wb") as file:
        file.write(data)
    assert bucket.get("f") == old + data


@pytest.mark.parametrize(
    "fault",
    [refusal(500, "InternalError"), refusal(503, "SlowDown"), HANG_UP],
    ids=["500", "503", "reset"],
)
def test_w1_only_the_failed_part_is_sent_again(mount, bucket, proxy, fault):
    m, data = mount(), random_bytes(32 * MIB)
    proxy.on("PART", fault, times=2)
    (m / "f").write_bytes(data)
    assert list(bucket.contents().values()) == [data]
    assert (proxy.count("CREATE"), proxy.count("PART")) == (1, 4 + 2)


@pytest.mark.parametrize(
    "reply",
    [refusal(200, "InternalError"), Reply(200, b"  \n"), Reply(200, b"<CompleteMultipartUploadR")],
    ids=["error", "blank", "cut"],
)
def test_w1_a_200_is_not_taken_at_its_word(mount, bucket, proxy, reply):
    m, data = mount(), random_bytes(9 * MIB)
    proxy.on("COMPLETE", reply, times=1)
    (m / "f").write_bytes(data)
    assert list(bucket.contents().values()) == [data]


def test_w2_parts_go_up_in_parallel_while_the_writer_writes(mount, bucket, proxy, env):
    together = threading.Barrier(3, timeout=60)
    m, data = mount(env={**env, "TMPDIR": "/nonexistent"}), random_bytes(30 * MIB)
    proxy.on("PART", lambda request: None if together.wait() >= 0 else HANG_UP, times=3)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(data)
        wait_until(lambda: proxy.count("PART") == 3 and proxy.in_flight == 0, "three parts")
        assert bucket.keys() == []
    assert not together.broken
    assert list(bucket.contents().values()) == [data] and len(bucket.versions()) == 1


def test_w2_a_small_file_is_one_put_on_a_reused_connection(mount, bucket, proxy, sh):
    sh("mkdir src; for i in $(seq 300); do head -c 4096 /dev/urandom > src/$i; done")
    mount("--cache-ttl=1m")
    sh("cp -r src $M/")
    assert proxy.count("PUT") == len(bucket.keys()) == 300
    assert len(proxy.requests) <= 300 + 4
    assert len({request.connection for request in proxy.requests}) == 1


@pytest.mark.parametrize(
    "options, size, parts",
    [
        (["--part-size=5M"], 12 * MIB, [5 * MIB, 5 * MIB, 2 * MIB]),
        (["-o", "part_size=12M"], 12 * MIB, []),
        (["--multipart-threshold", "20M"], 20 * MIB, []),
        (["--multipart-threshold", "17M"], 18 * MIB, [8 * MIB, 8 * MIB, 2 * MIB]),
        (["--multipart-threshold", "1K"], 2 * KIB, [2 * KIB]),
        (["--part-size=40M", "--memory=16M"], 50 * MIB, [40 * MIB, 10 * MIB]),
    ],
)
def test_w2_part_size_and_threshold(plain, bucket, proxy, options, size, parts):
    (plain(*options) / "f").write_bytes(random_bytes(size))
    assert sorted((part.size for part in proxy.seen("PART")), reverse=True) == parts
    assert bucket.get("f") == random_bytes(size)


def test_w2_concurrency_1_means_no_parallel_transfer(plain, proxy):
    m, data = plain("--concurrency=1"), random_bytes(30 * MIB)
    (m / "f").write_bytes(data)
    assert (m / "f").read_bytes() == data
    assert proxy.most_in_flight == 1


@pytest.mark.memory
def test_w2_many_writers_and_readers_stay_within_memory(plain, minio, bucket):
    m, data = plain("--memory=32M", endpoint=minio.url), random_bytes(10 * MIB)
    files = [open(m / f"f{number}", "wb", buffering=0) for number in range(24)]
    for at in range(0, len(data), MIB):
        for file in files:
            file.write(data[at : at + MIB])
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda file: file.close(), files))
        assert all(pool.map(lambda file: (m / file.name).read_bytes() == data, files))
    assert bucket.get("f23") == data
    assert peak_memory(m.pid) < (32 + 64) * MIB


@SMALL_AND_LARGE
@pytest.mark.parametrize("exists", [False, True], ids=["create", "overwrite"])
def test_w7_the_loser_of_a_race_gets_an_error(plain, bucket, size, publishing, exists):
    if exists:
        bucket.put("f", b"old")
    file = open(plain() / "f", "wb", buffering=0)
    file.write(random_bytes(size))
    bucket.put("f", b"winner")
    with pytest.raises(OSError) as loss:
        file.close()
    assert loss.value.errno == (errno.ESTALE if exists else errno.EEXIST)
    assert bucket.get("f") == b"winner" and bucket.uploads("f") == []


@SMALL_AND_LARGE
def test_w7_a_landing_takes_the_next_free_name(mount, bucket, clock, size, publishing):
    m, now, data = mount("--cache-ttl=1m"), clock.partition(), random_bytes(size)
    with open(m / "f.csv", "wb") as file:
        bucket.put(f"{now}f.csv", b"winner")
        bucket.put(f"{now}f~2.csv", b"second")
        file.write(data)
    assert bucket.contents() == {
        f"{now}f.csv": b"winner",
        f"{now}f~2.csv": b"second",
        f"{now}f~3.csv": data,
    }


def test_w7_two_mounts_that_stream_one_name_both_land(mount, bucket, clock):
    contents = [random_bytes(30 * MIB, seed) for seed in (1, 2)]
    files = [open(mount() / "f", "wb", buffering=0) for _ in contents]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda file, data: file.write(data), files, contents))
        list(pool.map(lambda file: file.close(), files))
    assert sorted(bucket.contents().values()) == sorted(contents)
    assert bucket.uploads(f"{clock.partition()}f") == []


def test_w7_a_landing_that_is_overtaken_in_mid_stream_fails(mount, bucket, clock):
    file = open(mount() / "f", "wb", buffering=0)
    file.write(random_bytes(30 * MIB))
    bucket.put(f"{clock.partition()}f", b"winner")
    with pytest.raises(FileExistsError):
        file.close()
    assert bucket.contents() == {f"{clock.partition()}f": b"winner"}


@SMALL_AND_LARGE
def test_w7_a_lost_reply_to_a_success_is_a_success(either, bucket, proxy, size, publishing):
    m, data = either(), random_bytes(size)
    proxy.on(publishing, lambda request: proxy.forward(request) and HANG_UP, times=1)
    (m / "f").write_bytes(data)
    assert proxy.count(publishing) == 2
    assert bucket.versions() == [f"{either.at}f"] and bucket.get(f"{either.at}f") == data


def test_w7_a_success_that_cannot_be_confirmed_does_not_land_twice(mount, bucket, proxy, sh):
    mount()
    proxy.on("PUT", lambda request: proxy.forward(request) and HANG_UP, times=1)
    proxy.on("HEAD", refusal(400, "ExpiredToken"), times=1)
    proxy.on("GET", refusal(400, "ExpiredToken"))
    assert "Input/output error" in sh.fails("echo x >f; cp f $M/")
    proxy.rule = None
    sh("cp f $M/")
    assert len(bucket.versions()) == 1


@pytest.mark.parametrize("size", [100, 9 * MIB])
def test_t5_a_repeat_that_cannot_be_compared_does_not_land_twice(mount, bucket, proxy, size):
    m = mount("--retry-timeout=0")
    (m / "f").write_bytes(bytes(size))
    proxy.on("GET", refusal(500, "InternalError"))
    with pytest.raises(OSError):
        (m / "f").write_bytes(bytes(size))
    assert len(bucket.versions()) == 1 and "whether it has landed already" in m.log


def test_w7_somebody_elses_object_is_not_taken_for_our_success(plain, bucket, proxy):
    def lose_the_upload(request):
        bucket.put("f", bytes(9 * MIB))
        return refusal(404, "NoSuchUpload")

    m = plain()
    proxy.on("COMPLETE", lose_the_upload)
    with pytest.raises(OSError):
        (m / "f").write_bytes(random_bytes(9 * MIB))


@pytest.mark.parametrize("reply", [refusal(503, "SlowDown"), HANG_UP])
def test_w7_a_repeated_create_is_no_rival_to_itself(mount, bucket, proxy, clock, reply):
    m = mount()
    proxy.on("CREATE", lambda request: proxy.forward(request) and reply, times=1)
    (m / "f").write_bytes(bytes(9 * MIB))
    assert bucket.keys() == [f"{clock.partition()}f"]
