"""Single faults that the tests of each promise do not cover. test_chaos.py mixes them all."""

import errno
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig.common import MIB, peak_memory, random_bytes
from rig.listing_mock import ListingMock
from rig.proxy import HANG_UP, refusal


def test_a_byte_flipped_in_a_whole_download_is_caught(plain, proxy):
    writer, content = plain(), random_bytes(100_000)
    (writer / "f").write_bytes(content)
    m = plain("--retry-timeout=1")
    proxy.on("GET", proxy.damage_reply, times=2)
    assert (m / "f").read_bytes() == content and proxy.count("GET") == 3
    m = plain("--retry-timeout=1")
    proxy.on("GET", proxy.damage_reply)
    with pytest.raises(OSError):
        (m / "f").read_bytes()
    assert "checksum" in m.log


@pytest.mark.parametrize("size", [3 * MIB + 1, 30 * MIB + 1])
@pytest.mark.parametrize("reader", ["cat $M/f >copy", "sort $M/f -o copy", "mv $M/f copy"])
def test_r1_a_byte_flipped_in_a_range_fails_the_read(plain, bucket, proxy, sh, size, reader):
    content = random_bytes(size)
    (plain() / "f").write_bytes(content)

    def flip_a_middle_range(request):
        return proxy.damage_reply(request) if "=1048576-" in request.headers["range"] else None

    m = plain()
    proxy.on("GET", flip_a_middle_range)
    assert sh.run(reader).returncode != 0
    assert "do not fit its checksum" in m.log
    proxy.rule = None
    assert (m / "f").read_bytes() == content == bucket.get("f")


@pytest.mark.parametrize("kind", ["PART", "GET"])
def test_a_slow_part_is_sent_again_rather_than_waited_for(plain, bucket, proxy, kind):
    content, over, held = random_bytes(60 * MIB), threading.Event(), []

    def hold_a_late_one(request):
        late = request.query.get("partNumber") == "5" or "=33554432-" in request.headers.get(
            "range", ""
        )
        if late and not held:
            held.append(True)
            # Less than the time after which silence counts as a failure.
            held.append(over.wait(25))

    proxy.on(kind, hold_a_late_one)
    (plain() / "f").write_bytes(content)
    assert (plain() / "f").read_bytes() == content
    assert held == [True]
    over.set()


@pytest.fixture
def small_disk(tmp_path):
    """Takes root, or sudo."""
    (folder := tmp_path / "disk").mkdir()
    as_root = ["sudo"] if folder.stat().st_uid else []
    subprocess.run([*as_root, "mount", "-t", "tmpfs", "-o", "size=8m", "disk", folder], check=True)
    yield folder
    subprocess.run([*as_root, "umount", "-l", folder], check=True)


def test_a_full_journal_gives_enospc_and_loses_nothing_acknowledged(
    small_disk, plain, bucket, proxy
):
    m, flowing, acknowledged = (
        plain("--write-behind", small_disk / "journal"),
        threading.Event(),
        {},
    )
    proxy.on("PUT", lambda request: flowing.wait(60) and None)
    with pytest.raises(OSError) as raised:
        for number in range(20):
            (m / str(number)).write_bytes(content := random_bytes(MIB + 1, number))
            acknowledged[str(number)] = content
    assert raised.value.errno == errno.ENOSPC and len(acknowledged) > 4
    flowing.set()
    m.try_unmount()
    assert bucket.contents() == acknowledged


def test_a_full_temporary_folder_gives_enospc_and_keeps_the_old_object(
    small_disk, plain, bucket, env
):
    bucket.put("f", b"old")
    m = plain("--memory=32M", env={**env, "TMPDIR": str(small_disk)})
    with pytest.raises(OSError) as raised, open(m / "f", "w+b") as file:
        file.write(random_bytes(100 * MIB))
    assert raised.value.errno == errno.ENOSPC and bucket.get("f") == b"old"
    (m / "g").write_bytes(content := random_bytes(50 * MIB))
    assert bucket.get("g") == content


def test_an_archived_object_is_refused_with_the_cause(plain, bucket, proxy):
    bucket.put("f", b"x")
    m = plain()
    proxy.on("GET", refusal(403, "InvalidObjectState"))
    with pytest.raises(PermissionError):
        (m / "f").read_bytes()
    assert "restore the archived object" in m.log and (m / "f").stat().st_size == 1


@pytest.mark.memory
def test_200_writers_and_200_readers_stay_within_memory(plain, minio):
    bucket, content = minio.bucket(), random_bytes(9 * MIB)
    bucket.put("shared", content)
    m = plain("--memory=256M", source=bucket.url, endpoint=minio.url)
    all_open = threading.Barrier(400, timeout=100)

    def work(number):
        writes = number % 2
        with open(m / (str(number) if writes else "shared"), "wb" if writes else "rb", 0) as file:
            for at in range(0, len(content), MIB // 2):
                piece = content[at : at + MIB // 2]
                assert file.write(piece) == len(piece) if writes else file.read(len(piece)) == piece
                if at == MIB:
                    all_open.wait()

    with ThreadPoolExecutor(400) as pool:
        list(pool.map(work, range(400)))
    assert peak_memory(m.pid) < (256 + 64) * MIB
    assert len(keys := bucket.keys()) == 201
    for key in keys:
        assert bucket.get(key) == content
        bucket.delete(key)


@pytest.mark.memory
def test_a_walk_over_a_million_keys_levels_off(plain, proxy, sh):
    m, peaks = plain(), []
    proxy.rule = ListingMock(f"{n // 250_000}/{n // 500:04}/{n:07}" for n in range(1_000_000))
    for quarter in [*range(4)] * 2:
        assert sh(f"find $M/{quarter} -type f | wc -l") == "250000\n"
        peaks.append(peak_memory(m.pid) // MIB)
    assert peaks[7] - peaks[3] < peaks[3] / 2 and peaks[7] < 160, peaks


@pytest.mark.parametrize(
    "kind, status, code",
    [
        ("PUT TAGS", 409, "OperationAborted"),
        ("PART", 400, "KMS.ThrottlingException"),
        ("PART", 400, "RequestTimeout"),
        ("CREATE", 400, "ThrottlingException"),
    ],
)
def test_what_aws_asks_to_be_repeated_is(plain, proxy, sh, work, kind, status, code):
    (work / "f").write_bytes(random_bytes(9 * MIB))
    plain()
    proxy.on(kind, refusal(status, code), times=1)
    sh("touch -d @1577836800 f && cp -p f $M/")
    assert proxy.count(kind) == (3 if kind == "PART" else 2)
    assert (plain() / "f").stat().st_mtime == 1577836800


def test_a_part_whose_connection_broke_asks_before_it_is_sent_again(plain, bucket, proxy):
    m, content = plain("--concurrency=1"), random_bytes(10 * MIB)
    proxy.on("PART", HANG_UP, times=2)
    (m / "f").write_bytes(content)
    asked = ["expect" in part.headers for part in proxy.seen("PART")]
    assert any(asked) and not asked[0] and bucket.get("f") == content


def test_an_object_with_ten_tags_can_be_given_a_time(plain, bucket, sh):
    bucket.put("f", b"x", Tagging="&".join(f"t{number}=v" for number in range(10)))
    plain()
    sh("touch -d @1577836800 $M/f")
    assert (plain() / "f").stat().st_mtime == 1577836800
    assert len(bucket.client.get_object_tagging(Bucket=bucket.name, Key="f")["TagSet"]) == 10
