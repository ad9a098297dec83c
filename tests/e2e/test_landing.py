"""Promises T4 to T6: short names, second deliveries, and deleting."""

import os
import subprocess

import pytest
from rig.common import MIB, random_bytes, wait_until

OLD = "year=2020/month=01/day=01/hour=00/"
SIZES = pytest.mark.parametrize("size", [1000, 20 * MIB], ids=["small", "large"])


@SIZES
def test_t4_a_short_name_keeps_size_and_time(mount, work, sh, size):
    (work / "f").write_bytes(random_bytes(size))
    sh("touch -d @1577836800.123456789 f")
    first = mount()
    sh("cp -p f $M/")
    for m in (first, mount(hours_later=3)):
        info = os.stat(m / "f")
        assert (info.st_size, info.st_mtime_ns) == (size, 1577836800123456789)
        assert "f" not in os.listdir(m)
        sh(f"cmp f {m}/f")


def test_t4_the_newest_partition_wins_whenever_it_was_written(mount, bucket, sh):
    bucket.put("year=2021/month=01/day=01/hour=00/f", b"newer")
    bucket.put(f"{OLD}f", b"backfill")
    bucket.put("year=2022/month=01/day=01/hour=00/sub/f", b"not a landing")
    mount()
    assert sh("cat $M/f") == "newer"


def test_t4_another_hosts_landing_shows_within_the_ttl(mount):
    ours, theirs = mount("--cache-ttl=500ms"), mount(hours_later=1)
    (ours / "f").write_text("ours")
    (theirs / "f").write_text("theirs")
    wait_until(lambda: (ours / "f").read_text() == "theirs", "the other landing", seconds=20)


def test_t4_exact_paths_show_the_listings_time_unless_asked(mount, bucket, proxy):
    bucket.put(f"{OLD}f", b"x", Metadata={"mtime": "1500000000.5"})
    listed = bucket.head(f"{OLD}f")["LastModified"].timestamp()
    assert os.stat(mount() / f"{OLD}f").st_mtime == listed
    assert proxy.count("HEAD") == 0
    assert os.stat(mount("--stored-mtime") / f"{OLD}f").st_mtime == 1500000000.5


def test_t4_setting_a_time_keeps_the_object_and_its_tags(mount, bucket, sh):
    bucket.put(f"{OLD}f", b"x", Tagging="team=a%20b")
    mount()
    sh("touch -d @1600000000 $M/f")
    assert os.stat(mount() / "f").st_mtime == 1600000000
    tags = bucket.client.get_object_tagging(Bucket=bucket.name, Key=f"{OLD}f")["TagSet"]
    assert {"Key": "team", "Value": "a b"} in tags
    assert bucket.versions() == [f"{OLD}f"]


@SIZES
def test_t5_a_second_delivery_gets_the_next_name(mount, bucket, clock, work, sh, size):
    mount()
    first = random_bytes(size)
    deliveries = [first, first[:-1] + bytes([first[-1] ^ 1]), first, first + b"more"]
    for data in deliveries:
        (work / "orders.csv.gz").write_bytes(data)
        sh("cp orders.csv.gz $M/; cp orders.csv.gz $M/; cmp orders.csv.gz $M/orders.csv.gz")
    keys = [f"{clock.partition()}orders{n}.csv.gz" for n in ("", "~2", "~3", "~4")]
    assert bucket.contents() == dict(zip(keys, deliveries))
    assert bucket.versions() == keys
    assert not any(bucket.uploads(key) for key in [*keys, keys[0].replace("s.", "s~5.")])
    mount(hours_later=1)
    sh("cmp orders.csv.gz $M/orders.csv.gz")


@pytest.mark.parametrize("hours_later", [0, 1])
@pytest.mark.parametrize("tool", ["cp f $M/", "mv f $M/", "tar c f | tar x -C $M", "install f $M/"])
def test_t5_two_deliveries_both_survive(mount, bucket, clock, sh, tool, hours_later):
    mount()
    sh(f"echo 1 > f; {tool}")
    if hours_later:
        mount(hours_later=1)
    assert sh(f"echo 2 > f; {tool}; cat $M/f") == "2\n"
    second = f"{clock.partition(1)}f" if hours_later else f"{clock.partition()}f~2"
    assert bucket.contents() == {f"{clock.partition()}f": b"1\n", second: b"2\n"}


def test_t5_writers_of_one_name_at_once_all_survive(mount, bucket):
    m = mount()
    (m / "f").write_bytes(b"first")
    contents = [random_bytes(size, size) for size in (100, 200, 9 * MIB, 10 * MIB)]
    files = [open(m / "f", "wb", buffering=0) for _ in contents]
    for half in (0, 1):
        for file, data in zip(files, contents):
            file.write(data[: len(data) // 2] if half == 0 else data[len(data) // 2 :])
    for file in files:
        file.close()
    assert sorted(bucket.contents().values(), key=len) == [b"first", *contents]


def test_t5_a_name_that_only_looks_numbered_is_its_own(mount, bucket, clock, sh):
    mount()
    sh("echo a > $M/a.txt; echo own > $M/a~2.txt")
    assert sh("cat $M/a.txt; echo b > $M/a.txt") == "a\n"
    mount()
    assert sh("cat $M/a.txt $M/a~2.txt; test ! -e $M/a~3.txt; ls $M/.now/").split() == (
        ["b", "own", "a.txt", "a~2.txt", "a~3.txt"]
    )


@SIZES
def test_t5_replace_overwrites_within_the_hour_only(mount, bucket, clock, size):
    bucket.put(f"{OLD}f", b"earlier")
    m = mount("--replace")
    for seed in (1, 2):
        (m / "f").write_bytes(random_bytes(size, seed))
    assert bucket.contents() == {
        f"{OLD}f": b"earlier",
        f"{clock.partition()}f": random_bytes(size, 2),
    }


def test_t5_appending_extends_this_hour_and_starts_the_next(mount, bucket, clock, sh):
    mount()
    sh("echo a >> $M/log; echo b >> $M/log")
    mount(hours_later=1)
    assert sh(": >> $M/log; cat $M/log; echo c >> $M/log; echo d >> $M/log") == "a\nb\n"
    assert bucket.contents() == {
        f"{clock.partition()}log": b"a\nb\n",
        f"{clock.partition(1)}log": b"c\nd\n",
    }


def test_t5_concurrent_appends_lose_no_line(mount, bucket, sh):
    mount()
    sh("for i in 1 2 3 4; do (for j in $(seq 10); do echo $i.$j >> $M/log; done) & done; wait")
    (log,) = bucket.contents().values()
    assert len(set(log.split())) == len(log.split()) == 40


def test_t5_other_writes_keep_the_old_bytes(mount, bucket, clock, sh):
    bucket.put(f"{OLD}f", b"0123456789")
    mount()
    sh("printf ab | dd of=$M/f bs=1 seek=2 conv=notrunc status=none; truncate -s 5 $M/f")
    now = clock.partition()
    assert bucket.contents() == {
        f"{OLD}f": b"0123456789",
        f"{now}f": b"01ab456789",
        f"{now}f~2": b"01ab4",
    }


def test_t5_touch_marks_each_hour(mount, bucket, clock, sh):
    bucket.put(f"{OLD}_SUCCESS")
    mount()
    sh("touch $M/_SUCCESS; touch $M/_SUCCESS")
    assert bucket.versions() == [f"{OLD}_SUCCESS", f"{clock.partition()}_SUCCESS"]


def test_t5_a_rename_keeps_the_hour_and_what_is_there(mount, bucket, sh):
    bucket.put(f"{OLD}a", b"a", ContentType="text/csv", Metadata={"by": "me"}, Tagging="k=v")
    bucket.put(f"d/{OLD}b", b"b")
    mount("--allow-delete")
    assert sh("mv $M/a $M/d/b; cat $M/d/b; test ! -e $M/a") == "a"
    assert bucket.contents() == {f"d/{OLD}b": b"b", f"d/{OLD}b~2": b"a"}
    moved = bucket.head(f"d/{OLD}b~2")
    assert (moved["ContentType"], moved["Metadata"]["by"]) == ("text/csv", "me")
    tags = bucket.client.get_object_tagging(Bucket=bucket.name, Key=f"d/{OLD}b~2")["TagSet"]
    assert tags == [{"Key": "k", "Value": "v"}]


def test_t5_renaming_a_file_onto_its_other_name_keeps_it(mount, bucket, clock):
    m = mount("--allow-delete")
    (m / "f").write_text("x")
    os.rename(m / "f", m / ".now/f")
    os.rename(m / ".now/f", m / "f")
    assert bucket.contents() == {f"{clock.partition()}f": b"x"}


def test_t6_what_others_stored_is_safe(mount, bucket, sh):
    before = {"plain": b"1", f"{OLD}f": b"2"}
    for key, body in {**before, "empty/": b""}.items():
        bucket.put(key, body)
    m = mount()
    for command in ("rm plain", "rm f", f"rm {OLD}f", "mv f g", "mv plain g", "rmdir empty"):
        assert "not permitted" in sh.fails(f"cd $M; {command}")
    assert "not permitted" in sh.fails("rm -rf $M/*")
    assert bucket.contents() == before and "empty/" in bucket.keys()
    assert "--allow-delete" in m.log


def test_t6_own_files_go_only_by_the_name_they_were_written_as(mount, bucket, sh):
    m = mount()
    sh("mkdir $M/d; echo 1 > $M/d/f; echo 2 > $M/d/g")
    assert "not permitted" in sh.fails("rm $M/d/.now/f")
    sh("mv $M/d/g $M/d/h; rm $M/d/f $M/d/h; test ! -e $M/d/f; rmdir $M/d")
    m.unmount()
    assert bucket.keys() == []


def test_t6_an_own_file_that_somebody_replaced_is_safe(mount, bucket, clock, sh):
    mount("--cache-ttl=1m")
    sh("echo ours > $M/f")
    bucket.put(f"{clock.partition()}f", b"theirs")
    sh.fails("rm $M/f")
    assert list(bucket.contents().values()) == [b"theirs"]


@pytest.mark.parametrize("tool", ["mv $M/f .", "tar cf t --remove-files -C $M f", "gzip $M/f"])
@pytest.mark.parametrize("body", [b"", b"text"])
def test_t6_removing_a_source_never_pretends(mount, bucket, sh, tool, body):
    bucket.put(f"{OLD}f", body)
    mount()
    assert "not permitted" in sh.fails(tool)
    assert f"{OLD}f" in bucket.keys()
    mount("--allow-delete")
    sh(f"rm -f $M/f.gz; {tool}")
    assert f"{OLD}f" not in bucket.keys()


def test_t6_allow_delete_removes_a_tree(mount, bucket, sh):
    for key in (f"d/{OLD}f", "d/sub/g", "d/empty/", "kept"):
        bucket.put(key)
    m = mount("--allow-delete")
    sh("rm -r $M/d")
    m.unmount()
    assert bucket.keys() == ["kept"]


def test_an_emptied_folder_stays(plain, bucket, sh):
    bucket.put("d/f")
    m = plain()
    assert sh("rm $M/d/f; ls $M") == "d\n"
    m.unmount()
    assert bucket.keys() == ["d/"]


def test_a_file_removed_while_open_is_never_stored(either, bucket):
    m = either()
    with open(m / "scratch", "w+b", buffering=0) as file:
        file.write(random_bytes(10 * MIB))
        os.unlink(m / "scratch")
        file.write(b"tail")
        assert os.pread(file.fileno(), 5, 10 * MIB - 1) == random_bytes(10 * MIB)[-1:] + b"tail"
        subprocess.run(["true"], check=True)
    m.unmount()
    assert bucket.versions() == [] and bucket.uploads(f"{either.at}scratch") == []


@SIZES
def test_t5_a_repeat_lands_if_the_first_is_gone_by_its_close(mount, bucket, clock, size):
    m, data = mount("--cache-ttl=1m"), random_bytes(size)
    (m / "f").write_bytes(data)
    with open(m / "f", "wb", buffering=0) as file:
        file.write(data)
        bucket.delete(f"{clock.partition()}f")
    assert list(bucket.contents().values()) == [data]


def test_t5_a_landing_that_is_damaged_as_it_is_compared_is_not_repeated(mount, bucket, proxy):
    m, data = mount(), random_bytes(3 * MIB)
    (m / "f").write_bytes(data)
    proxy.on("GET", proxy.damage_reply, times=1)
    (m / "f").write_bytes(data)
    assert list(bucket.contents().values()) == [data]


def test_t5_a_log_that_is_held_open_loses_nothing_to_others(mount, bucket, clock, sh):
    m, now = mount(), clock.partition()
    sh("echo a >> $M/log")
    with open(m / "log", "ab", buffering=0) as log:
        log.write(b"b\n")
        sh("touch $M/log; echo c >> $M/log")
        sh.run("exec 3>> $M/log; exec perl -e 'open F, \">&=3\"; syswrite F, 0; kill 9, $$'")
        log.write(b"d\n")
        os.fsync(log.fileno())
        sh("truncate -s 0 $M/log")
        log.write(b"e\n")
    assert bucket.contents() == {f"{now}log": b"a\nb\nc\nd\n", f"{now}log~2": b"e\n"}


def test_t6_cleaning_up_a_killed_write_spares_the_landing_before(mount, bucket, sh):
    mount()
    sh("echo good > $M/f")
    script = "perl -e 'syswrite STDOUT, 1; kill 9, $$' > $M/f || rm -f $M/f"
    assert "not permitted" in sh.fails(script)
    assert list(bucket.contents().values()) == [b"good\n"]
    sh("rm $M/f")
    assert bucket.keys() == []
