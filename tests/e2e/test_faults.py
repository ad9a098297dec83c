"""Single faults that the tests of each promise do not cover. test_chaos.py mixes them all."""

import errno
import subprocess
import threading

import pytest
from rig.common import MIB, random_bytes
from rig.proxy import flipped


def test_a_byte_flipped_in_a_whole_download_is_caught(plain, proxy):
    writer, content = plain(), random_bytes(100_000)
    (writer / "f").write_bytes(content)

    def flip(request):
        reply = proxy.forward(request)
        reply.body = flipped(reply.body)
        return reply

    m = plain("--retry-timeout=1")
    proxy.on("GET", flip, times=2)
    assert (m / "f").read_bytes() == content and proxy.count("GET") == 3
    m = plain("--retry-timeout=1")
    proxy.on("GET", flip)
    with pytest.raises(OSError):
        (m / "f").read_bytes()
    assert "checksum" in m.log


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
