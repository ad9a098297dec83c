"""Promises W3 and W5: ordinary programs just work, and killed ones publish nothing."""

import errno
import gzip
import os
import signal
import subprocess
import sys
import zipfile

import pytest
from rig.common import MIB, random_bytes, wait_until
from rig.mount import mount_in_pid_namespace

SHELLS = pytest.mark.parametrize("shell", ["bash", "dash"])


def python(sh, program):
    (sh.folder / "program.py").write_text("import os, sys\nM = os.environ['M']\n" + program)
    return f"exec {sys.executable} program.py"


@SHELLS
@pytest.mark.parametrize("size", [0, 5, 20 * MIB])
@pytest.mark.parametrize(
    "command",
    [
        "cp src $M/f",
        "cp -a src $M/f",
        "cat src > $M/f",
        "cat src >> $M/f",
        "{ /bin/true; cat src; } > $M/f 2>&1",
        "dd if=src of=$M/f bs=100001 status=none",
        "cat src | tee $M/f > /dev/null",
    ],
)
def test_w3_one_version_and_never_a_partial_one(
    mount, bucket, clock, work, sh, shell, size, command
):
    (work / "src").write_bytes(random_bytes(size))
    m = mount()
    sh(command, shell)
    m.kill()
    assert bucket.versions() == [f"{clock.partition()}f"]
    assert bucket.get(f"{clock.partition()}f") == random_bytes(size)


@SHELLS
@pytest.mark.parametrize(
    "script, text",
    [
        ("echo a > $M/f; echo b >> $M/f", "a\nb\n"),
        ("exec 3> $M/f; echo a >&3; echo b >&3; exec 3>&-", "a\nb\n"),
        ("{ /bin/echo a; echo b; /bin/echo c; } > $M/f", "a\nb\nc\n"),
        ("( echo a; ( /bin/echo b >&2 ) ) > $M/f 2>&1", "a\nb\n"),
        ("echo a | tee /dev/fd/3 3> $M/f > /dev/null", "a\n"),
        ("echo a > $M/tmp; mv $M/tmp $M/f", "a\n"),
        ("t=$(mktemp -p $M); echo a > $t; mv $t $M/f", "a\n"),
        (": > $M/f", ""),
        ("touch $M/f", ""),
        ("truncate -s 3 $M/f", "\0\0\0"),
    ],
)
def test_w3_shell_scripts(either, bucket, sh, shell, script, text):
    m = either()
    sh(script, shell)
    assert bucket.contents() == {f"{either.at}f": text.encode()}
    assert (m / "f").read_text() == text
    m.unmount()
    assert bucket.contents() == {f"{either.at}f": text.encode()}


def test_w3_cp_p_and_mv_send_once_and_keep_the_date(either, proxy, work, sh):
    (work / "a").write_bytes(random_bytes(20 * MIB))
    (work / "b").write_bytes(random_bytes(20 * MIB, 1))
    either()
    sh("touch -d 2020-02-02 a b; cp -p a $M/; cp -p b $M/a; cp b kept; mv b $M/")
    assert proxy.bytes_sent() == 60 * MIB and proxy.count("COPY") == 0
    either()
    assert sh("cmp kept $M/a; cmp kept $M/b; date -r $M/a +%F; date -r $M/b +%F") == (
        "2020-02-02\n" * 2
    )


def test_w3_tar(either, bucket, work, sh):
    sh("mkdir -p t/a/b t/empty; : > t/zero; echo x > t/a/b/f; head -c 9M /dev/urandom > t/a/big")
    m = either()
    sh("tar c t | tar x -C $M; tar c t | tar d -C $M > differences || true")
    assert not any(word in (work / "differences").read_text() for word in ("Size", "Contents"))
    m.unmount()
    at = either.at
    assert bucket.versions() == sorted([f"t/{at}zero", f"t/a/{at}big", f"t/a/b/{at}f"])
    either()
    sh("test -d $M/t/empty; for f in zero a/big a/b/f; do cmp t/$f $M/t/$f; done")
    sh("" if at else "diff -r t $M/t")


def test_w3_gzip_in_place(either, bucket, sh):
    either()
    sh("seq 1000 > $M/f; gzip $M/f; test ! -e $M/f; gunzip -c $M/f.gz | cmp - <(seq 1000)")
    assert list(bucket.contents()) == [f"{either.at}f.gz"]
    assert gzip.decompress(bucket.get(f"{either.at}f.gz")).split()[-1] == b"1000"


def test_w3_a_duplicated_reader_outlives_its_twin(plain, bucket):
    bucket.put("f", b"text")
    first = os.open(plain() / "f", os.O_RDONLY)
    second = os.dup(first)
    os.close(first)
    assert os.read(second, 10) == b"text"
    os.close(second)


FORKS = """
f = os.open(M + "/f", os.O_WRONLY | os.O_CREAT)
for letter in b"ab":
    os.system("true")
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    os.write(f, bytes([letter]) * (20 << 20))
os.close(f)
"""


def test_w3_a_childs_exit_or_exec_commits_nothing(plain, bucket, sh):
    plain()
    sh(python(sh, FORKS))
    assert bucket.versions() == ["f"] and bucket.get("f") == b"a" * 20 * MIB + b"b" * 20 * MIB


def test_w3_the_same_with_the_daemon_in_its_own_pid_namespace(minio, bucket, env, work, sh):
    options = ["--partition=none", "--endpoint", minio.url]
    with mount_in_pid_namespace(bucket.url, work / "m", options, env) as path:
        sh.env["M"] = str(path)
        sh(python(sh, FORKS))
        assert bucket.versions() == ["f"] and bucket.head("f")["ContentLength"] == 40 * MIB
        sh("touch $M/empty")
        wait_until(lambda: bucket.versions() == ["empty", "f"], "the empty file")


def test_w3_a_program_may_exec_with_a_new_file_open(plain, bucket, sh):
    plain()
    sh(python(sh, "os.open(M + '/f', os.O_WRONLY | os.O_CREAT)\nos.execvp('true', ['true'])"))
    wait_until(lambda: bucket.keys() == ["f"], "the empty file")


def test_w3_appending_to_a_large_file_sends_only_its_end(plain, bucket, proxy, sh):
    bucket.put("f", random_bytes(20 * MIB), ContentType="text/plain")
    plain()
    sh("echo b >> $M/f")
    assert bucket.get("f") == random_bytes(20 * MIB) + b"b\n"
    assert proxy.bytes_sent() == 4 * MIB + 2 and bucket.head("f")["ContentType"] == "text/plain"


def test_w3_extending_then_filling_sends_each_byte_once(plain, bucket, proxy):
    data = random_bytes(12 * MIB)
    with open(plain() / "f", "wb", buffering=0) as file:
        for step in range(1, 5):
            if step % 2:
                file.truncate(step * len(data))
            else:
                os.posix_fallocate(file.fileno(), 0, step * len(data))
            file.write(data)
    assert bucket.get("f") == data * 4 and proxy.bytes_sent() == len(data) * 4


def test_w3_fallocate_with_keep_size_leaves_the_size(plain, bucket, sh):
    plain()
    sh("echo x > $M/f; fallocate --keep-size -l 1M $M/f")
    assert bucket.get("f") == b"x\n" and bucket.versions() == ["f"]


def test_w3_sparse_files(either, bucket, work, sh):
    with open(work / "f", "wb") as file:
        for at in (9 * MIB + 5, 30 * MIB):
            os.pwrite(file.fileno(), random_bytes(MIB, at), at)
        file.truncate(50 * MIB)
    either()
    sh("cp --sparse=always f $M/; cmp f $M/f")
    assert bucket.contents() == {f"{either.at}f": (work / "f").read_bytes()}


def test_w3_chunks_may_come_in_any_order(plain, bucket, proxy):
    data = random_bytes(40 * MIB)
    with open(plain() / "f", "wb", buffering=0) as file:
        for number in [(7 * n + 3) % 40 for n in range(40)]:
            os.pwrite(file.fileno(), data[number * MIB : (number + 1) * MIB], number * MIB)
    assert bucket.get("f") == data and proxy.bytes_sent() == len(data)


def test_w3_a_header_can_be_patched(either, bucket):
    data = random_bytes(40 * MIB)
    with open(either() / "f", "wb") as file:
        file.write(data)
        file.seek(4)
        file.write(b"12345678")
    assert bucket.contents() == {f"{either.at}f": data[:4] + b"12345678" + data[12:]}


def test_w3_a_write_that_cannot_be_honoured_publishes_nothing(plain, bucket):
    bucket.put("f", b"old")
    m = plain()
    file = os.open(m / "f", os.O_WRONLY | os.O_TRUNC)
    os.write(file, random_bytes(40 * MIB))
    for attempt in (lambda: os.pwrite(file, b"x", 10 * MIB), lambda: os.close(file)):
        with pytest.raises(OSError) as refusal:
            attempt()
        assert refusal.value.errno == errno.ESPIPE
    assert (m / "f").read_bytes() == bucket.get("f") == b"old" and bucket.uploads("f") == []
    assert "--write-behind" in m.log


def test_w3_a_file_opened_for_update_can_be_rewritten_anywhere(plain, bucket):
    m, members = plain(), {name: random_bytes(12 * MIB, ord(name)) for name in "abc"}
    with zipfile.ZipFile(m / "f.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
        assert archive.read("b") == members["b"]
    with zipfile.ZipFile(m / "f.zip") as archive:
        assert {name: archive.read(name) for name in "abc"} == members
    assert bucket.versions() == ["f.zip"]


def test_w3_a_file_can_be_read_while_it_is_written(either, bucket):
    m, data = either(), random_bytes(12 * MIB)
    with open(m / "f", "wb", buffering=0) as file:
        for end in (100, len(data)):
            file.write(data[file.tell() : end])
            assert (m / "f").read_bytes() == data[:end] and os.path.getsize(m / "f") == end
        assert bucket.keys() == [] and os.listdir(m) == ([] if either.at else ["f"])


@pytest.mark.parametrize("size", [10, 20 * MIB])
@pytest.mark.parametrize("closed", ["before", "after"])
def test_w3_write_a_temporary_name_and_rename_it(either, bucket, proxy, size, closed):
    m, data = either(), random_bytes(size)
    with open(m / "f.tmp", "wb", buffering=0) as file:
        file.write(data)
        if closed == "after":
            os.replace(m / "f.tmp", m / "f")
    if closed == "before":
        os.replace(m / "f.tmp", m / "f")
    assert (m / "f").read_bytes() == data and not (m / "f.tmp").exists()
    assert bucket.contents() == {f"{either.at}f": data}
    assert size == 10 or proxy.bytes_sent() == size


def test_w3_pythons_tempfile_and_shutil(either, bucket, work, sh):
    (work / "src").write_text("copied")
    either()
    program = """
import shutil, subprocess, tempfile
with tempfile.NamedTemporaryFile(dir=M) as scratch:
    subprocess.run(f"echo filled > {scratch.name}", shell=True, check=True)
    assert scratch.read() == b"filled\\n"
with tempfile.TemporaryFile(dir=M) as scratch:
    scratch.write(b"never stored")
os.utime("src", (0, 1500000000))
shutil.copy2("src", M)
assert os.stat(M + "/src").st_mtime == 1500000000
"""
    sh(python(sh, program))
    assert bucket.contents() == {f"{either.at}src": b"copied"}


@SHELLS
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
@pytest.mark.parametrize("size", [0, 1000, 20 * MIB])
def test_w5_a_killed_writer_publishes_nothing(plain, bucket, work, sh, shell, how, size):
    bucket.put("f", b"old")
    m = plain()
    script = "sh -c 'echo $$ > pid; exec cat' > $M/f || true"
    with sh.start(script, shell, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        writer.stdin.write(random_bytes(size))
        writer.stdin.flush()
        pid = wait_until(lambda: (work / "pid").exists() and (work / "pid").read_text(), "cat")
        wait_until(lambda: os.path.getsize(m / "f") == size, "the bytes")
        os.kill(int(pid), how)
        writer.wait()
    assert (m / "f").read_bytes() == b"old"
    m.unmount()
    assert bucket.versions() == ["f"] and bucket.uploads("f") == []


def test_w5_an_interrupted_cp_lands_nothing(mount, bucket, work, sh):
    m = mount()
    os.mkfifo(work / "pipe")
    program = "import signal\nsignal.signal(2, signal.SIG_DFL)\nos.execvp('cp', ['cp', 'pipe', M])"
    with sh.start(python(sh, program)) as copy, open(work / "pipe", "wb", buffering=0) as pipe:
        pipe.write(random_bytes(10 * MIB))
        copy.send_signal(signal.SIGINT)
        assert copy.wait() == -signal.SIGINT
    assert not (m / "pipe").exists()
    m.unmount()
    assert bucket.versions() == []


def test_w5_a_threaded_program_that_just_exits_is_not_killed(plain, bucket, sh):
    plain()
    program = """
import threading, time
for _ in range(20):
    threading.Thread(target=time.sleep, args=(60,)).start()
os.write(os.open(M + "/" + sys.argv[1], os.O_WRONLY | os.O_CREAT), b"x")
os._exit(0)
"""
    sh(f"for n in $(seq 10); do ({python(sh, program)} $n); done")
    assert len(bucket.keys()) == 10


def test_w3_a_sparse_file_streams_once_a_gibibyte_is_held(plain, minio, bucket):
    """Each part has a hole, so none is ever complete."""
    m, stripe, stripes = plain(endpoint=minio.url), random_bytes(4 * MIB - 1), 270
    with open(m / "f", "wb", buffering=0) as file:
        for number in range(stripes):
            os.pwrite(file.fileno(), stripe, number * 4 * MIB)
        (upload,) = bucket.uploads("f")
        parts = {"Bucket": bucket.name, "Key": "f", "UploadId": upload["UploadId"]}
        wait_until(lambda: bucket.client.list_parts(**parts).get("Parts"), "a part")
    body = bucket.client.get_object(Bucket=bucket.name, Key="f")["Body"]
    for number in range(stripes):
        assert body.read(4 * MIB) == stripe + b"\0" * (number < stripes - 1)
