"""An SFTP mount as a filesystem, on OpenSSH by both transports, and on ProFTPD."""

import contextlib
import errno
import os
import random
import sqlite3
import stat
import subprocess
import tempfile
import time

import pytest
from rig.common import KIB, MIB, random_bytes, wait_until

pytestmark = pytest.mark.parametrize("partner", ["openssh", "ssh", "proftpd"], indirect=True)


def make_tree(top):
    (top / "sub/deep").mkdir(parents=True)
    (top / "empty folder").mkdir(mode=0o750)
    for seed, (name, size) in enumerate(
        {"a b#%é.csv": 100, "nothing": 0, "sub/large": 9 * MIB + 7, "sub/deep/.x": 70 * KIB}.items()
    ):
        (top / name).write_bytes(random_bytes(size, seed))
        os.utime(top / name, (1577836800 + seed,) * 2)
    (top / os.fsdecode(b"latin\xe9")).write_bytes(b"x")
    (top / "sub/deep/.x").chmod(0o444)
    (top / "nothing").chmod(0o755)
    (top / "sub/link").symlink_to("../nothing")


def describe(top):
    def facts(path, info):
        if path.is_symlink():
            return os.readlink(path)
        return info.st_mode, path.is_file() and (int(info.st_mtime), path.read_bytes())

    return {path.relative_to(top): facts(path, path.lstat()) for path in top.rglob("*")}


@pytest.mark.parametrize(
    "copy", ["cp -a {}/. {}/", "rsync -a {}/ {}/", "tar c -C {} . | tar x -p -C {}"]
)
def test_a_tree_goes_there_and_back(copy, partner, remote, sh, work):
    make_tree(work / "tree")
    (work / "back").mkdir()
    remote().path.stat()
    sh(copy.format("tree", "$M"))
    assert describe(partner.root) == describe(work / "tree")
    remote()
    sh(copy.format("$M", "back"))
    assert describe(work / "back") == describe(work / "tree")
    assert sh("rsync -ai -O -J tree/ $M/") == ""
    sh("rm -rf $M/*")
    assert os.listdir(partner.root) == []


def test_names_change_on_the_server(partner, remote, sh):
    m = remote()
    sh("cd $M; mkdir -p a/b; echo one >a/b/f; echo two >g; mv a c; mv c/b/f g; mv g c/b/h")
    assert partner.contents() == {"c/b/h": b"one\n"}
    assert sh("cd $M; find . | sort") == ".\n./c\n./c/b\n./c/b/h\n"
    assert sh("cd $M/c/b; mv $M/c $M/d; cat h; echo x >i; ls $M/d/b") == "one\nh\ni\n"
    for action, code in [
        (lambda: os.rmdir(m / "d"), errno.ENOTEMPTY),
        (lambda: os.stat(m / "c"), errno.ENOENT),
        (lambda: os.stat(m / ".now"), errno.ENOENT),
        (lambda: os.link(m / "d/b/h", m / "hard"), errno.EPERM),
    ]:
        with pytest.raises(OSError) as caught:
            action()
        assert caught.value.errno == code
    assert os.getxattr(m / "d/b/h", "user.hourfs.url").decode() == f"{partner.url}/d/b/h"
    assert os.statvfs(m).f_blocks == os.statvfs(partner.root).f_blocks


def test_a_name_that_appeared_unseen_is_not_clobbered(partner, remote):
    m = remote("--cache-ttl=1h")
    (m / "mine").write_bytes(b"mine")
    for name in ("a", "b", "c", "d"):
        os.listdir(m)
        partner.put(name, b"theirs")
        if name == "a":
            subprocess.run(["mv", "-n", m / "mine", m / name])
        with contextlib.suppress(FileExistsError):
            if name == "b":
                os.mkdir(m / name)
            with open(m / name, "ab" if name == "c" else "xb") as file:
                file.write(b"+")
    theirs = {"a": b"theirs", "b": b"theirs", "c": b"theirs+", "d": b"theirs"}
    assert partner.contents() == {"mine": b"mine", **theirs}


def test_random_changes_match_a_local_file(partner, remote, work):
    m, chance = remote(), random.Random(4)
    partner.put("f", random_bytes(6 * MIB))
    (work / "f").write_bytes(random_bytes(6 * MIB))
    for _ in range(6):
        with open(m / "f", "r+b", 0) as ours, open(work / "f", "r+b", 0) as model:
            for _ in range(25):
                size = os.fstat(model.fileno()).st_size
                offset = chance.choice([size, size, chance.randrange(size + MIB)])
                length = chance.choice([1, 5000, 700 * KIB, 3 * MIB])
                action = chance.choice(["write", "write", "write", "read", "truncate"])
                data, results = chance.randbytes(length), []
                for file in (ours, model):
                    file.seek(offset)
                    done = {"write": data, "read": length, "truncate": offset}[action]
                    results.append((getattr(file, action)(done), os.fstat(file.fileno()).st_size))
                assert results[0] == results[1]
        assert (partner / "f").read_bytes() == (work / "f").read_bytes() == (m / "f").read_bytes()


def test_w1_close_means_that_the_server_has_it(partner, remote, sh):
    remote()
    script = "{ /bin/echo a; /bin/echo b; } >$M/f; cat $S/f; echo c >>$M/f; cat $S/f"
    sh.env["S"] = str(partner.root)
    for shell in ("bash", "dash"):
        assert sh(script, shell) == "a\nb\na\nb\nc\n"
        assert sh(": >$M/f; touch -d 2020-01-01Z $M/g; stat -c '%s' $S/f", shell) == "0\n"
    assert (partner / "g").stat().st_mtime == 1577836800
    sh("truncate -s 5 $M/f; chmod 4751 $M/f")
    assert (partner / "f").read_bytes() == bytes(5)
    assert stat.S_IMODE((partner / "f").stat().st_mode) & 0o777 == 0o751
    assert sh("stat -c %a $M/f") == "751\n"


def test_appenders_elsewhere_lose_nothing(partner, remote):
    m = remote()
    with open(m / "log", "ab", 0) as ours, open(partner / "log", "ab", 0) as theirs:
        for _ in range(3):
            ours.write(b"ours\n")
            os.fsync(ours.fileno())
            theirs.write(b"theirs\n")
    assert (partner / "log").read_bytes() == b"ours\ntheirs\n" * 3


def test_open_files_outlive_their_names(partner, remote):
    m, old = remote(), partner.put("old", random_bytes(20 * MIB))
    with open(m / "old", "rb") as reading, open(m / "part", "wb", 0) as writing:
        writing.write(b"first ")
        assert (m / "part").read_bytes() == b"first "
        os.rename(m / "part", m / "old")
        writing.write(b"second")
        assert reading.read() == old
    with tempfile.TemporaryFile(dir=m) as scratch:
        scratch.write(b"text")
        scratch.seek(1)
        assert scratch.read() == b"ext"
    assert partner.contents() == {"old": b"first second"}


def test_sqlite_and_git_work(partner, remote, sh):
    m = remote()
    with contextlib.closing(sqlite3.connect(m / "db")) as db, db:
        db.execute("create table t as select 42")
    with contextlib.closing(sqlite3.connect(partner / "db")) as db:
        assert db.execute("select * from t").fetchall() == [(42,)]
    commit = "git -c user.name=t -c user.email=t@example.com commit -qm one"
    sh(f"cd $M; git init -q -b main; git add db; {commit}; git gc -q; git -C {partner.root} fsck")


def test_r1_a_reader_never_gets_two_versions(partner, remote):
    m = remote("--memory=16M")
    partner.put("f", b"A" * (64 * MIB))
    with open(m / "f", "rb") as old:
        assert old.read(MIB) == b"A" * MIB
        partner.put("f", b"B" * (80 * MIB))
        assert (m / "f").read_bytes() == b"B" * (80 * MIB)
        with pytest.raises(OSError) as caught:
            while chunk := old.read(MIB):
                assert b"B" not in chunk
        assert caught.value.errno in (errno.ESTALE, errno.EIO)


def test_a_changed_file_is_read_as_it_is_now(partner, remote):
    m = remote("--cache-ttl=1h")
    for content in (b"short", b"far longer than it was", b"tiny", b"TINY"):
        partner.put("f", content)
        with open(m / "f", "rb") as file:
            assert (os.fstat(file.fileno()).st_size, file.read()) == (len(content), content)
    (partner / "f").unlink()
    with pytest.raises(FileNotFoundError):
        (m / "f").read_bytes()


def test_a_growing_log_can_be_read_and_followed(partner, remote, sh, work):
    lines = partner.put("log", b"line\n" * MIB)
    remote()
    with open(partner / "log", "ab", 0) as log, sh.start(
        "exec tail -n1 -s0.1 -f $M/log >seen"
    ) as tail:
        try:
            wait_until(lambda: (work / "seen").exists() and (work / "seen").read_bytes(), "tail")
            with sh.start("cat $M/log >whole") as cat:
                while cat.poll() is None:
                    log.write(b"more\n")
                    time.sleep(0.002)
            assert cat.returncode == 0 and (work / "whole").read_bytes().startswith(lines)
            log.write(b"last\n")
            wait_until(lambda: (work / "seen").read_bytes().endswith(b"last\n"), "the last line")
        finally:
            tail.kill()
    assert (partner / "log").read_bytes().endswith((work / "seen").read_bytes())


def test_a_large_folder_lists_whole(partner, remote):
    names = {f"file-{number}" for number in range(5000)}
    for name in names:
        (partner / name).touch()
    m = remote()
    assert all((m / f"file-{number}").exists() for number in range(0, 5000, 97))
    assert not (m / "file-x").exists()
    assert sorted(os.listdir(m)) == sorted(names)


def test_links_cannot_lead_to_this_hosts_files(partner, remote, work):
    for local in (work / "secret", work.parent / "x"):
        local.write_text("local")
    partner.put("sub/f", b"remote")
    links = {"absolute": work / "secret", "sub/up": "../../x", "dot": ".", "trick": "dot/../x"}
    for name, target in {**links, "sub/inner": partner / "sub/f"}.items():
        (partner / name).symlink_to(target)
    m = remote()
    for name in ("absolute", "sub/up", "trick"):
        with pytest.raises((PermissionError, FileNotFoundError)):
            (m / name).read_bytes()
    assert os.readlink(m / "sub/inner") == "../sub/f"
    assert (m / "dot/sub/inner").read_bytes() == b"remote"
    assert "--unsafe-links" in m.log
    assert (remote("--unsafe-links") / "absolute").read_text() == "local"
    (m / "sub/deep").mkdir(), (m / "sub/deep/own").symlink_to("../../x")
    with pytest.raises(PermissionError):
        os.readlink(m / "sub/up")
    (m / "own").symlink_to("/no/where")
    assert os.readlink(m / "own") == os.readlink(partner / "own") == "/no/where"


def test_w5_a_killed_overwrite_leaves_the_old_file(partner, remote, sh):
    partner.put("f", b"old", age=100)
    before, m = (partner / "f").stat().st_mtime, remote()
    sh.fails("""perl -e 'open F, ">", "$ENV{M}/f"; syswrite F, "half"; kill 9, $$'""")
    sh("touch -a $M/f")
    assert partner.contents() == {"f": b"old"} and (partner / "f").stat().st_mtime == int(before)
    m.unmount()


def test_a_reader_that_joined_a_writer_sees_later_appends(partner, remote, sh):
    m = remote()
    writer = open(m / "log", "wb", 0)
    writer.write(b"one\n")
    with open(m / "log", "rb", 0) as reader:
        with writer:
            assert reader.read() == b"one\n"
        sh("echo two >>$M/log")
        wait_until(lambda: os.fstat(reader.fileno()).st_size == 8, "the new size")
        assert reader.read() == b"two\n"
