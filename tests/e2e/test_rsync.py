"""Promise W4, and rsync's options."""

import os
import signal
import subprocess

import pytest
from rig.common import MIB, random_bytes, wait_until
from rig.proxy import refusal

WRITES = ("PUT", "CREATE", "PART", "COMPLETE", "COPY", "DELETE", "PUT TAGS")
FILES = {"a": 10, ".a": 20, "empty": 0, "large": 20 * MIB, "sub/b.csv": 3000, "sub/deep/c": 5}


@pytest.fixture
def source(work):
    """Writes files under src/, dated well in the past, and remembers their bytes."""

    class Source(dict):
        def write(self, name, data, mtime=1_600_000_000):
            path = work / "src" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            os.utime(path, (mtime, mtime))
            self[name] = data

        def fill(self):
            for name, size in FILES.items():
                self.write(name, random_bytes(size, size))

        def landed(self, at, top=""):
            split = {name: name.rpartition("/") for name in self}
            return {f"{top}{a}{b}{at}{c}": self[name] for name, (a, b, c) in split.items()}

    return Source()


def test_w4_each_file_is_stored_once_and_only_changes_again(
    mount, bucket, proxy, clock, source, sh
):
    source.fill()
    m = mount()
    sh("rsync -a src/ $M/orders/")
    expected = source.landed(clock.partition(), "orders/")
    assert bucket.contents() == expected and bucket.versions() == sorted(expected)
    assert proxy.bytes_sent() == sum(FILES.values()) and proxy.count("COPY", "DELETE", "ABORT") == 0
    assert {request.key for request in proxy.seen(*WRITES)} == set(expected)

    for again in (lambda: m, lambda: mount(hours_later=1)):
        again()
        proxy.forget()
        sh("rsync -a src/ $M/orders/")
        assert proxy.count(*WRITES, "GET") == 0
    m.unmount()

    source.write("sub/b.csv", bytes(3000), mtime=1_600_000_001)
    sh("rsync -a src/ $M/orders/; rsync -a src/ $M/orders/")
    assert bucket.contents() == {**expected, f"orders/sub/{clock.partition(1)}b.csv": bytes(3000)}
    assert proxy.count(*WRITES) == 1


def test_w4_a_small_file_costs_one_request(mount, proxy, source, sh):
    for number in range(200):
        source.write(f"{number}.csv", b"x")
    mount("--cache-ttl=1m")
    sh("rsync -a src/ $M/orders/")
    assert proxy.count("PUT") == 200 and len(proxy.requests) <= 205
    mount("--cache-ttl=1m")
    sh("rsync -a src/ $M/orders/")
    assert proxy.count("HEAD") == 200 and len(proxy.requests) <= 205 and proxy.most_in_flight > 3


def test_w4_a_run_with_nothing_to_do_lists_a_tree_flat(mount, minio, proxy, source, sh):
    bucket = minio.bucket()
    for number in range(120):
        source.write(f"{number % 40}/{number}.csv", b"x")
    mount(source=bucket.url)
    sh("rsync -a src/ $M/")
    mount("--cache-ttl=1m", source=bucket.url)
    sh("rsync -a src/ $M/")
    assert proxy.count(*WRITES) == 0 and proxy.count("HEAD") == 120 and proxy.count("LIST") < 12


def test_w4_a_large_file_streams_to_its_final_key(mount, bucket, clock, env, source, sh):
    source.write("large", random_bytes(60 * MIB))
    bucket.put("there/")
    mount("--memory=64M", env={**env, "TMPDIR": "/nonexistent"})
    sh("rsync -a src/ $M/there/")
    assert bucket.contents() == source.landed(clock.partition(), "there/")


@pytest.mark.parametrize(
    "names",
    [
        ["a", ".a"],
        ["a.", "a"],
        ["n" * 250 + "1", "n" * 250 + "2"],
        ["é" * 127, "a" + "é" * 127, "a"],
    ],
)
def test_w4_names_that_the_temporary_one_does_not_tell(either, bucket, source, sh, names):
    for seed, name in enumerate(names):
        source.write(name, random_bytes(20 * MIB, seed))
    either()
    sh("rsync -a src/ $M/")
    assert bucket.contents() == source.landed(either.at) and len(bucket.versions()) == len(names)


def test_w4_a_wrong_guess_fails_the_rename_and_publishes_nothing(mount, bucket, clock, sh):
    m = mount()
    program = (
        'open(C, ">/proc/self/comm"); print C "rsync"; close C; use Fcntl; stat "$ENV{M}/right";'
        'sysopen(F, "$ENV{M}/.right.Ab12Cd", O_RDWR|O_CREAT|O_EXCL) or die; print F "x" x 30e6;'
        'close F or die; rename("$ENV{M}/.right.Ab12Cd", "$ENV{M}/other") or die "rename: $!"'
    )
    assert "rename: Input/output error" in sh.fails(f"perl -e '{program}'")
    assert bucket.versions() == [] and bucket.uploads(f"{clock.partition()}right") == []
    assert "wrong guess" in m.log and os.listdir(m) == []


@pytest.mark.parametrize(
    "options",
    [
        "--partial",
        "--partial-dir=.partial",
        "--delay-updates",
        "--delay-updates --partial-dir .partial",
        "--inplace",
        "--inplace --no-whole-file",
        "--no-whole-file",
        "--append",
        "--append-verify",
        "--sparse",
        "--checksum",
        "--preallocate",
        "--fsync",
        "--temp-dir=$PWD",
        "--temp-dir=$M/tmp",
        "--temp-dir=$M/tmp --delay-updates",
    ],
)
def test_w4_options_give_the_right_result(either, bucket, clock, source, sh, options):
    source.fill()
    source.write("like-a-temporary.202401", b"x")
    source.write("holes", bytes(9 * MIB) + b"x" + bytes(MIB))
    either()
    sh(f"mkdir $M/tmp; rsync -a {options} src/ $M/")
    first = source.landed(either.at)
    assert bucket.contents() == first and bucket.versions() == sorted(first)

    for name in ("a", "large"):
        source.write(name, source[name] + b"grown", mtime=1_700_000_000)
    m = either(hours_later=1)
    sh(f"mkdir -p $M/tmp; rsync -a {options} src/ $M/; rsync -a src/ $M/")
    later = clock.partition(1) if either.at else ""
    changed = {f"{later}{name}": source[name] for name in ("a", "large")}
    m.unmount()
    assert bucket.contents() == {**first, **changed}
    assert bucket.versions() == sorted([*first, *changed])
    assert [key for key in bucket.keys() if key.endswith("/")] in ([], ["tmp/"])


def test_w4_inplace_edits_in_the_middle(either, bucket, source, sh):
    source.write("f", random_bytes(30 * MIB))
    m = either()
    sh("rsync -a src/ $M/")
    source.write("f", source["f"][: 12 * MIB] + b"edit" + source["f"][12 * MIB + 4 : -9], mtime=1)
    sh("rsync -a --inplace --no-whole-file src/ $M/")
    assert bucket.get(f"{either.at}f~2" if either.at else "f") == source["f"]
    assert os.stat(m / "f").st_mtime == 1


def test_w4_a_new_time_alone_lands_nothing_in_the_same_hour(mount, bucket, proxy, source, sh):
    source.fill()
    mount()
    sh("rsync -a src/ $M/; touch src/a src/large; rsync -a src/ $M/")
    assert len(bucket.versions()) == len(FILES)
    mount()
    sh("rsync -a src/ $M/")
    assert proxy.count(*WRITES) == 0


@pytest.mark.parametrize("options", ["", "--delay-updates", "--inplace"])
def test_w4_a_source_is_removed_only_once_it_is_stored(
    mount, bucket, proxy, clock, source, work, sh, options
):
    source.fill()
    mount()
    for kind in ("PUT", "COMPLETE"):
        proxy.on(kind, lambda r: r.key.endswith(("large", "b.csv")) and refusal(403, "Denied"))
    sh.fails(f"rsync -a --remove-source-files {options} src/ $M/")
    stored = bucket.contents()
    for name, (key, data) in zip(source, source.landed(clock.partition()).items()):
        assert (work / "src" / name).exists() or stored[key] == data
    assert (work / "src/large").exists() and (work / "src/sub/b.csv").exists()
    proxy.rule = None
    assert sh(f"rsync -a --remove-source-files {options} src/ $M/; find src -type f") == ""
    assert bucket.contents() == source.landed(clock.partition())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
@pytest.mark.parametrize("options", ["", "--partial", "-P", "--partial-dir=.p", "--delay-updates"])
def test_w4_a_broken_transfer_publishes_nothing(
    mount, bucket, proxy, clock, source, sh, how, options
):
    source.write("f", random_bytes(60 * MIB))
    m, quiet = mount(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    script = f"exec rsync -a --bwlimit=20m {options} src/ $M/"
    with sh.start(script, start_new_session=True, **quiet) as rsync:
        wait_until(lambda: proxy.count("PART"), "the first part")
        os.killpg(rsync.pid, how)
    wait_until(lambda: not bucket.uploads(f"{clock.partition()}f"), "the abort")
    assert bucket.versions() == [] and not (m / "f").exists()
    sh(f"rsync -a {options} src/ $M/")
    assert bucket.contents() == source.landed(clock.partition())


def test_w4_an_hour_ends_in_mid_file_and_mid_run(mount, bucket, clock, source, sh):
    for name, size in (("1", 10), ("2", 40 * MIB), ("3", 10)):
        source.write(name, random_bytes(size))
    clock.end_hour_in(5)
    first = clock.partition()
    mount()
    sh("rsync -a --bwlimit=7m src/ $M/; rsync -a src/ $M/")
    assert bucket.versions() == [f"{first}1", f"{first}2", f"{clock.partition()}3"]
    assert bucket.get(f"{first}2") == source["2"] and first != clock.partition()


def test_t6_rsync_delete_cannot_wipe_the_partitions(mount, bucket, clock, source, sh):
    bucket.put("year=2020/month=01/day=01/hour=00/old", b"old")
    source.fill()
    m = mount()
    sh("rsync -a src/ $M/")
    before = bucket.contents()
    assert "not permitted" in sh.fails("rsync -a --delete src/ $M/")
    assert bucket.contents() == before and "--allow-delete" in m.log


def test_rsync_mirrors_a_folder_on_a_plain_mount(plain, bucket, proxy, source, sh):
    source.fill()
    for key in ("stale", "gone/deep/f", "a"):
        bucket.put(key, b"old")
    m = plain()
    sh("rsync -a --delete src/ $M/; diff -r src $M")
    m.unmount()
    assert bucket.contents() == source and bucket.keys() == sorted(source)
    plain()
    sh("rsync -a --delete src/ $M/; rsync -a $M/ back/; diff -r src back")
    assert proxy.count(*WRITES) == 0


def test_t4_no_clobber_options_skip_a_name_that_landed(mount, bucket, source, sh):
    bucket.put("year=2020/month=01/day=01/hour=00/f", b"old")
    source.write("f", b"new")
    mount()
    sh.run("cp -n src/f $M/")
    assert sh("rsync -a --ignore-existing src/ $M/; cd $M; echo *") == "year=2020\n"
    assert len(bucket.versions()) == 1
