"""F3, R2 and W1: cuts, outages, and servers that are limited, odd or hostile."""

import errno
import os
import signal
import struct
import threading
import time

import pytest
from rig import scripted as s
from rig.common import KIB, MIB, peak_memory, random_bytes, wait_until
from rig.ssh import ProFtpd

on_real = pytest.mark.parametrize("partner", ["openssh", "ssh", "proftpd"], indirect=True)
on_scripted = pytest.mark.parametrize("partner", ["scripted"], indirect=True)


def code_of(action):
    with pytest.raises(OSError) as caught:
        action()
    return caught.value.errno


@on_real
def test_f3_a_cut_transfer_goes_on_at_its_offset(partner, remote, sh, work):
    size, line = 96 * MIB, partner.line
    (work / "f").write_bytes(random_bytes(size))
    remote("--memory=32M")
    for command, copy in [("cp f $M/f", partner / "f"), ("cp $M/f back", work / "back")]:
        before = line.carried
        for share in (0.3, 0.7):
            line.after(int(size * share), line.cut)
        sh(command)
        assert copy.read_bytes() == (work / "f").read_bytes()
        assert line.carried - before < size * 1.5
    assert line.cuts == 4


@on_real
def test_f3_a_file_that_changed_during_the_cut_is_an_error(partner, remote):
    m = remote("--memory=16M")
    partner.put("f", b"A" * (40 * MIB), age=100)
    with open(m / "f", "rb", 0) as reading, open(m / "g", "wb", 0) as writing:
        writing.write(b"ours")
        os.fsync(writing.fileno())
        when = (partner / "f").stat().st_mtime
        partner.put("new", b"B" * (40 * MIB))
        os.utime(partner / "new", (when, when))
        (partner / "new").rename(partner / "f")
        partner.put("g", b"somebody else's")
        partner.line.cut()
        assert code_of(lambda: os.pread(reading.fileno(), 10, 30 * MIB)) in (
            errno.ESTALE,
            errno.EIO,
        )
        assert code_of(lambda: (writing.write(b"more"), writing.close())) == errno.ESTALE
        code_of(writing.close) if not writing.closed else None
    assert (partner / "g").read_bytes() == b"somebody else's"
    assert "'g' was not stored" in m.try_unmount().stderr


@on_real
def test_w1_a_failed_overwrite_leaves_the_old_file(partner, remote, sh, work):
    partner.put("f", b"old")
    (partner / "f").chmod(0o640)
    (work / "new").write_bytes(random_bytes(30 * MIB))
    m = remote("--retry-timeout=1s")
    partner.line.after(10 * MIB, partner.line.go_down)
    assert "Input/output error" in sh.fails("cat new >$M/f")
    assert (partner / "f").read_bytes() == b"old"
    partner.line.allowed = None
    wait_until(lambda: sh.run("cp new $M/f").returncode == 0, "the mount to recover")
    assert (partner / "f").read_bytes() == (work / "new").read_bytes()
    assert (partner / "f").stat().st_mode & 0o777 == 0o640 and os.listdir(m) == ["f"]


@pytest.mark.parametrize("partner", ["openssh", "ssh"], indirect=True)
def test_r2_a_silent_server_fails_calls_and_the_mount_recovers(partner, remote, sh):
    partner.put("f", b"text")
    m = remote("--retry-timeout=1s", "--cache-ttl=0")
    partner.line.flowing.clear()
    assert code_of((m / "f").read_bytes) == errno.EIO
    partner.line.flowing.set()
    assert (m / "f").read_bytes() == b"text"


def test_r2_an_outage_is_waited_out_and_ctrl_c_ends_the_wait(partner, remote, sh):
    partner.put("f", random_bytes(8 * MIB))
    m = remote()
    partner.line.go_down()
    with sh.start("exec cat $M/f") as cat:
        wait_until(lambda: partner.line.made > 2, "new attempts")
        cat.send_signal(signal.SIGINT)
        assert cat.wait(10) == -signal.SIGINT
    threading.Timer(0.5, setattr, (partner.line, "allowed", None)).start()
    assert (m / "f").read_bytes() == random_bytes(8 * MIB)
    partner.line.flowing.clear()
    m.unmount()


@pytest.mark.parametrize(
    "option, allowed, most", [(1, None, 1), (3, None, 3), (4, 2, 2), (4, 1, 1)]
)
def test_connections_stay_within_the_option_and_the_server(
    option, allowed, most, partner, remote, sh
):
    partner.line.allowed = allowed
    partner.put("f", random_bytes(32 * MIB))
    remote(f"--connections={option}")
    for _ in range(3):
        sh("cp $M/f $M/g & cmp $M/f $M/f; wait $!")
    wait_until(lambda: sh("cp $M/f $M/g") or partner.line.most_at_once >= most, "connections")
    assert (partner / "g").read_bytes() == (partner / "f").read_bytes()
    assert partner.line.most_at_once == most and partner.line.made <= option


def test_f3_a_server_that_allows_one_login(partner_of, mount, sh, work):
    with ProFtpd(work / "proftpd", "MaxClientsPerUser 1") as server:
        partner = partner_of(server)
        partner.put("f", random_bytes(32 * MIB))
        mount(*partner.options, source=partner.url)
        sh("cp $M/f $M/g; cp $M/g $M/h")
        partner.line.cut()
        sh("cp $M/h $M/i")
        assert (partner / "i").read_bytes() == (partner / "f").read_bytes()


HABITS = {
    "short reads": {"longest_read": 5000},
    "replies out of order": {"reverses": True, "longest_read": 20000},
    "one open file": {"most_open": 1},
    "three open files": {"most_open": 3},
    "bare listings": {"listed_attributes": 0},
    "no modes": {"attributes": s.SIZE | s.TIMES},
    "no times": {"attributes": s.SIZE | s.MODE},
    "no attributes": {"attributes": 0},
}


@on_scripted
@pytest.mark.parametrize("habit", HABITS)
def test_f3_odd_servers(habit, partner, remote, sh, work):
    vars(partner.server).update(HABITS[habit])
    sizes = {"empty": 0, "a": 10, "sub/b": 100 * KIB, "sub/c": 2 * MIB + 1, "sub/d": 3 * MIB}
    files = {name: partner.put(name, random_bytes(size, size)) for name, size in sizes.items()}
    remote()
    sh("cp -r $M local; rsync -r $M/ synced")
    sh("(seq 4 | xargs -P4 -I{} cp $M/sub/c $M/{}) & ls $M/sub; wait $!")
    for copy in ("local", "synced"):
        assert {name: (work / copy / name).read_bytes() for name in files} == files
    assert partner.contents() == {**files, **dict.fromkeys("1234", files["sub/c"])}
    wait_until(lambda: partner.server.open_files == 0, "all handles to be closed")


@on_scripted
def test_f3_a_server_with_no_fstat_and_a_wrong_size(partner, remote):
    content = partner.put("f", random_bytes(2 * MIB))
    partner.server.on("FSTAT", s.status(s.UNSUPPORTED))
    assert (remote() / "f").read_bytes() == content
    for size in (MIB + 5, 3 * MIB):
        wrong = struct.pack(">IQI", s.SIZE | s.MODE, size, 0o100644)
        partner.server.on("FSTAT", (s.ATTRS, wrong))
        assert code_of((remote() / "f").read_bytes) in (errno.ESTALE, errno.EIO)


@on_scripted
def test_f3_a_mailbox_loses_nothing_to_prefetching(partner, remote, sh):
    partner.server.consumes = True
    files = {f"f{n:02}": partner.put(f"f{n:02}", random_bytes(n * 200 * KIB, n)) for n in range(16)}
    m = remote()
    sh("ls -l $M; find $M")
    for name in sorted(files)[:12]:
        assert (m / name).read_bytes() == files[name]
    assert partner.server.seen("OPEN") == sorted(files)[:12]


@on_scripted
def test_f3_prefetching_on_request_never_serves_a_stale_copy(partner, remote):
    files = {f"f{n:02}": partner.put(f"f{n:02}", b"old", age=100) for n in range(12)}
    m = remote("--prefetch", "--cache-ttl=1m")
    for name in sorted(files)[:2]:
        (m / name).read_bytes()
    wait_until(lambda: sorted(partner.server.seen("OPEN")) == sorted(files), "the prefetch")
    (m / "f03").write_bytes(b"new")
    assert [(m / name).read_bytes() for name in ("f02", "f03")] == [b"old", b"new"]
    assert partner.server.seen("OPEN").count("f02") == 1


@on_scripted
@pytest.mark.parametrize("kind", ["MKDIR", "OPEN", "WRITE", "CLOSE", "RENAME", "REMOVE", "SETSTAT"])
def test_f3_a_lost_reply_has_its_effect_once(kind, partner, remote, sh):
    partner.put("gone"), partner.put("log", b"first\n")
    m = remote()
    os.listdir(m)
    partner.server.on(kind, s.obey_then_cut, times=1)
    sh("cd $M; mkdir d; cp /dev/null d/new; echo second >>log; mv log d/; rm gone; chmod 600 d/new")
    assert partner.contents() == {"d/new": b"", "d/log": b"first\nsecond\n"}
    assert partner.line.made == 2


@on_scripted
@pytest.mark.parametrize("kind", ["WRITE", "CLOSE"])
def test_w1_a_refused_write_or_close_fails_the_close(kind, partner, remote, sh, work):
    (work / "f").write_bytes(b"text")
    m = remote()
    partner.server.on(kind, lambda request: request.name == "f" and s.status(s.FAILURE))
    assert "Remote I/O error" in sh.fails("cp f $M/f")
    assert "said the test" in m.log and m.try_unmount().returncode == 1


@on_scripted
def test_a_replacing_rename_that_fails_keeps_both_files(partner, remote, sh):
    files = {name: partner.put(name, name.encode()) for name in ("a", "b")}
    remote()
    partner.server.on("RENAME", lambda request: request.name == "a" and s.status(s.DENIED))
    assert "Permission denied" in sh.fails("mv $M/a $M/b") and partner.contents() == files
    partner.server.rules.clear()
    sh("mv $M/a $M/b")
    assert partner.contents() == {"b": b"a"}


@on_scripted
def test_a_folder_that_can_be_written_but_not_listed(partner, remote, sh):
    partner.server.on("OPENDIR", s.status(s.DENIED))
    remote()
    sh("echo text >$M/f; test -f $M/f")
    assert "Permission denied" in sh.fails("ls $M") and partner.contents() == {"f": b"text\n"}


@on_scripted
def test_names_from_the_server_cannot_escape(partner, remote):
    plain = struct.pack(">IQIII", s.SIZE | s.MODE | s.TIMES, 0, 0o100644, 0, 0)
    bad = ["../up", "/etc/passwd", "a/b", "..", ".", "", "good\0hidden", "x" * 256]
    partner.server.on("READDIR", s.names(*((name, plain) for name in [*bad, "good"])), times=1)
    m = remote()
    assert os.listdir(m) == ["good"] and "'../up'" in m.log


@on_scripted
@pytest.mark.parametrize(
    "kind, reply",
    [
        ("READ", b"\xff\xff\xff\xff"),
        ("READ", (s.DATA, s.string(bytes(200 * KIB)))),
        ("READ", (s.DATA, b"\0\1\0\0short")),
        ("READ", s.status(s.OK)),
        ("READ", s.string(b"\x67\x7f\0\0\0\0\0\0\0")),
        ("OPEN", (s.HANDLE, s.string(bytes(5000)))),
        ("READDIR", (s.NAME, b"\xff\xff\xff\xff")),
        ("READDIR", (s.ATTRS, bytes(4))),
    ],
    ids=range(8),
)
@pytest.mark.memory
def test_a_malformed_reply_is_an_error_and_no_more(kind, reply, partner, remote):
    partner.put("f", b"text")
    m = remote()
    partner.server.on(kind, reply, times=1)
    assert code_of((m / "f").read_bytes) == errno.EPROTO
    assert (m / "f").read_bytes() == b"text" and peak_memory(m.pid) < 64 * MIB


def test_sigterm_keeps_what_was_written_and_the_file_being_replaced(partner, remote):
    partner.put("old", b"old")
    m = remote()
    files = [os.open(m / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) for name in ("log", "old")]
    for file in files:
        os.write(file, b"text")
    m.kill(signal.SIGTERM)
    for file in files:
        code_of(lambda: os.close(file))
    time.sleep(0.1)
    assert partner.contents() == {"log": b"text", "old": b"old"} and "not stored" in m.log


@on_scripted
def test_a_refused_open_closes_no_file_that_is_being_written(partner, remote):
    partner.put("locked", b"x")
    partner.server.on("OPEN", lambda request: request.name == "locked" and s.status(s.FAILURE))
    m = remote()
    with open(m / "f", "wb", 0) as file:
        file.write(b"half")
        assert code_of((m / "locked").read_bytes) == errno.EREMOTEIO
        assert "f" not in partner.server.seen("CLOSE")
        with open(m / "f", "rb"):
            file.close()
            wait_until(lambda: "f" in partner.server.seen("CLOSE"), "the writer's close")


@on_scripted
def test_an_appender_goes_on_appending_after_a_cut(partner, remote):
    partner.server.on("WRITE", s.CUT, times=1)
    with open(remote() / "log", "ab", 0) as ours, open(partner / "log", "ab", 0) as theirs:
        for _ in range(2):
            ours.write(b"ours\n")
            os.fsync(ours.fileno())
            theirs.write(b"theirs\n")
    assert (partner / "log").read_bytes() == b"ours\ntheirs\n" * 2


@on_scripted
def test_a_batch_of_no_names_ends_a_listing(partner, remote):
    partner.server.on("READDIR", s.names())
    assert os.listdir(remote()) == []


def offer(server, extension, version):
    server.greeting = s.string(b"\2\0\0\0\3" + s.string(extension) + s.string(version))


@on_scripted
def test_an_extension_of_another_version_is_not_used(partner, remote, sh):
    partner.put("a", b"a"), partner.put("b", b"b")
    offer(partner.server, "posix-rename@openssh.com", "2")
    remote()
    sh("mv $M/a $M/b")
    assert partner.contents() == {"b": b"a"} and partner.server.seen("EXTENDED") == []


@on_scripted
@pytest.mark.parametrize("packet, data", [(9000, 0), (9000, 9000), (0, 400)])
def test_the_limits_that_a_server_tells_are_kept(packet, data, partner, remote, sh, work):
    server, sizes, handles = partner.server, [], []
    offer(server, "limits@openssh.com", "1")
    server.on("EXTENDED", (201, struct.pack(">4Q", packet, data, data, 2)))
    server.on("WRITE", lambda request: sizes.append(len(request.rest.asbytes()) + 4))
    server.on("OPEN", lambda request: handles.append(server.open_files + 1))
    content = random_bytes(100 * KIB)
    (work / "f").write_bytes(content)
    remote()
    sh("tee $M/{a,b,c} <f | cmp - f; cp f $M/a; cmp $M/a f")
    assert partner.contents() == dict.fromkeys("abc", content)
    assert max(sizes) <= (packet or data + 30) and max(handles) == 2


@on_scripted
def test_a_reply_of_no_bytes_does_not_shorten_a_file(partner, remote):
    content = partner.put("f", random_bytes(100 * KIB))
    partner.server.on("READ", (s.DATA, s.string("")), times=1)
    assert (remote() / "f").read_bytes() == content
