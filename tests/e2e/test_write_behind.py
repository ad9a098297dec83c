"""Promise W6."""

import os
import random
import subprocess
import threading

import pytest
from rig.common import MIB, random_bytes, wait_until
from rig.mount import hourfs
from rig.proxy import HANG_UP, refusal


@pytest.fixture
def journal(work):
    return work / "journal"


@pytest.fixture
def gate(proxy):
    """Holds back every upload until it is set."""
    opened = threading.Event()
    for kind in ("PUT", "CREATE"):
        proxy.on(kind, lambda request: opened.wait(120) and None)
    yield opened
    opened.set()


def entries(journal):
    return sorted(journal.glob("*.entry"))


def test_w6_close_returns_before_the_store_has_it(either, bucket, proxy, journal, gate, sh):
    m = either("--write-behind", journal)
    sh("mkdir src; for i in $(seq 100); do echo $i > src/$i; done; cp -r src $M/")
    wait_until(lambda: proxy.in_flight >= 32, "many uploads at once")
    assert bucket.keys() == [] and len(entries(journal)) == 100
    threading.Timer(0.3, gate.set).start()
    m.unmount()
    assert bucket.contents() == {f"src/{either.at}{n}": b"%d\n" % n for n in range(1, 101)}
    assert proxy.count("PUT") == 100 and entries(journal) == []


def test_w6_a_waiting_file_answers_to_its_name(either, journal, gate, sh):
    either("--write-behind", journal)
    assert sh("echo text > $M/f; sleep 0.1; stat -c %s $M/f; cat $M/f") == "5\ntext\n"


def test_w6_listings_show_what_was_just_written(mount, journal, sh):
    mount("--write-behind", journal)
    assert sh("echo a > $M/a; ls $M/.now/; echo b > $M/b; cat $M/.now/b") == "a\nb\n"


@pytest.mark.parametrize("target", ["$M/d/f", "$M/d", "$M"])
def test_w6_sync_waits_and_reports(mount, bucket, proxy, journal, sh, target):
    m = mount("--write-behind", journal)
    proxy.on("PUT", refusal(403, "AccessDenied"))
    sh("mkdir $M/d; echo x > $M/d/f")
    sh.fails(f"sync {target}")
    proxy.rule = None
    sh(f"sync {target}")
    assert list(bucket.contents().values()) == [b"x\n"]
    m.unmount()


def test_w6_unmount_reports_and_the_next_mount_finishes(mount, bucket, proxy, journal, clock, sh):
    m = mount("--write-behind", journal, "--retry-timeout=0", "--concurrency=2")
    sh("ls $M; test ! -e $M/x")
    proxy.on("PUT", HANG_UP)
    sh("for i in $(seq 20); do echo $i > $M/$i; done")
    result = m.try_unmount()
    assert result.returncode == 1 and result.stderr.count("is not stored yet") == 20
    proxy.rule = None
    mount("--write-behind", journal, hours_later=1).unmount()
    assert bucket.versions() == sorted(f"{clock.partition()}{n}" for n in range(1, 21))


@pytest.mark.parametrize("reached", [False, True], ids=["before the upload", "after it"])
def test_w6_the_journal_survives_kill_9(either, bucket, proxy, journal, work, sh, reached):
    files = {"small": b"text", "large": random_bytes(20 * MIB), "empty": b""}
    m, killed = either("--write-behind", journal), threading.Event()
    for kind in ("PUT", "COMPLETE"):
        proxy.on(kind, lambda r: (reached and proxy.forward(r), killed.wait(60)) and HANG_UP)
    for name, data in files.items():
        (work / name).write_bytes(data)
    sh("touch -d @1500000000 small large empty; cp -p small large empty $M/")
    with sh.start("exec cat > $M/unfinished", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        cat.stdin.write(random_bytes(MIB))
        wait_until(lambda: proxy.count("PUT", "COMPLETE") == 3, "the uploads")
        wait_until(lambda: len(bucket.keys()) == 3 * reached, "the objects")
        m.kill()
    proxy.rule = None
    killed.set()
    either("--write-behind", journal, hours_later=1).unmount()
    assert bucket.contents() == {either.at + name: data for name, data in files.items()}
    assert len(bucket.versions()) == 3 and entries(journal) == []
    assert not any(bucket.uploads(f"{either.at}{name}") for name in ("large", "large~2"))
    m = either()
    assert {os.stat(m / name).st_mtime for name in files} == {1500000000}


def test_w6_writes_may_come_in_any_order(plain, bucket, journal):
    m, model, places = plain("--write-behind", journal), bytearray(30 * MIB), random.Random(1)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(model)
        for seed in range(200):
            at = places.randrange(len(model) - 5000)
            model[at : at + 5000] = random_bytes(5000, seed)
            os.pwrite(file.fileno(), model[at : at + 5000], at)
        assert (m / "f").read_bytes() == model
    m.unmount()
    assert bucket.get("f") == model


def test_w6_deliveries_of_one_name_keep_their_order(mount, bucket, journal, clock, sh):
    m = mount("--write-behind", journal)
    sh("echo 1 > $M/f; echo 2 > $M/f; echo 3 >> $M/f; echo 4 > $M/t; mv $M/t $M/f")
    sh("echo x > $M/gone; rm $M/gone")
    m.unmount()
    now = clock.partition()
    assert bucket.contents() == {f"{now}f": b"1\n", f"{now}f~2": b"2\n3\n", f"{now}f~3": b"4\n"}


def test_w6_rsync(mount, bucket, proxy, journal, sh):
    m = mount("--write-behind", journal)
    sh("mkdir src; head -c 9M /dev/urandom > src/large; seq 9 > src/small; rsync -a src $M/")
    m.unmount()
    mount(hours_later=1)
    sh("rsync -a src $M/; cmp src/large $M/src/large")
    assert len(bucket.versions()) == 2


@pytest.mark.parametrize("overwrites", [False, True])
def test_w6_a_file_that_lost_a_race_can_be_rescued(plain, bucket, journal, gate, sh, overwrites):
    for key in "fg" * overwrites:
        bucket.put(key, b"old")
    m = plain("--write-behind", journal)
    sh("echo ours > $M/f; echo ours > $M/g")
    for key in "fg":
        bucket.put(key, b"theirs")
    gate.set()
    sh.fails("sync $M")
    sh("mv $M/f $M/rescued; rm $M/g")
    m.unmount()
    assert bucket.contents() == {"f": b"theirs", "g": b"theirs", "rescued": b"ours\n"}


def test_w6_damaged_bytes_are_not_published(plain, bucket, proxy, journal, sh):
    m = plain("--write-behind", journal)
    proxy.on("PUT", HANG_UP)
    sh("echo text > $M/f")
    m.kill()
    proxy.rule = None
    (entry,) = entries(journal)
    entry.write_bytes(entry.read_bytes().replace(b"text", b"\0\0\0\0"))
    result = plain("--write-behind", journal).try_unmount()
    assert result.returncode == 1 and "damaged" in result.stderr and bucket.keys() == []


def test_w6_a_journal_serves_one_mount_and_one_store(plain, bucket, proxy, env, journal, work, sh):
    def attempt(source):
        options = ["--write-behind", journal, "--endpoint", proxy.url]
        result = hourfs("mount", source, work / "m", *options, env=env)
        assert result.returncode == 1
        return result.stderr

    m = plain("--write-behind", journal)
    proxy.on("PUT", HANG_UP)
    sh("mkdir m; echo x > $M/f")
    assert "another mount is using it" in attempt(bucket.url)
    m.kill()
    assert f"still has files for {bucket.url}/" in attempt(f"{bucket.url}/elsewhere")
    (journal / "store").write_text("hourfs journal 99\n")
    assert "format that this hourfs does not know" in attempt(bucket.url)
    assert len(entries(journal)) == 1
