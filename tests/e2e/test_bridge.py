"""F4: several sources in one mount."""

import errno
import os
import signal
import subprocess

import pytest
from rig import scripted as s
from rig.common import KIB, MIB, is_mounted, program, random_bytes, wait_until
from rig.mount import hourfs

on_scripted = pytest.mark.parametrize("partner", ["scripted"], indirect=True)


@pytest.fixture
def bridge(partner, bucket, mount):
    sources = [f"partner={partner.url}", f"lake={bucket.url}"]
    return lambda *options: mount(*partner.options, *options, source=sources)


def deliver(partner):
    sizes = {"empty": 0, "small.csv": 3 * KIB, "large.bin": 30 * MIB + 1}
    return {name: partner.put(name, random_bytes(size, size), 500) for name, size in sizes.items()}


@pytest.mark.parametrize("partner", ["openssh", "proftpd"], indirect=True)
@pytest.mark.parametrize("tool", ["cp", "mv", "rsync -a"])
def test_f4_files_land_by_the_hour(tool, partner, bridge, bucket, clock, sh):
    files = deliver(partner)
    m = bridge()
    sh(f"mkdir $M/lake/orders; {tool} $M/partner/* $M/lake/orders/")
    landed = {f"orders/{clock.partition()}{name}": content for name, content in files.items()}
    assert bucket.contents() == landed and bucket.versions() == sorted(landed)
    assert partner.contents() == ({} if tool == "mv" else files)
    sh("mkdir $M/partner/back; cp $M/lake/orders/.now/* $M/partner/back/")
    assert {name: (partner / "back" / name).read_bytes() for name in files} == files
    m.unmount()


def test_f4_cp_streams_inside_the_daemon(partner, bridge, bucket, sh):
    partner.put("f", random_bytes(20 * MIB))
    bridge()
    calls = sh("strace -e trace=write,copy_file_range -o /dev/stdout cp $M/partner/f $M/lake/")
    assert "copy_file_range" in calls and "write(" not in calls and "-1" not in calls
    assert list(bucket.contents().values()) == [random_bytes(20 * MIB)]


@on_scripted
@pytest.mark.parametrize("tool", ["cp", "mv"])
@pytest.mark.parametrize("fault", ["refused", "down", "grown", "rewritten"])
@pytest.mark.parametrize("size", [2 * MIB, 14 * MIB])
def test_f4_a_failed_source_publishes_nothing(
    size, fault, tool, partner, bridge, bucket, clock, sh
):
    partner.put("f", random_bytes(size), age=100)
    bridge("--retry-timeout=300ms", "--part-size=5M")
    late = iter(range(size // (32 * KIB) - 8))

    def fail(request):
        if next(late, None) is not None:
            return None
        if fault == "refused":
            return s.status(s.DENIED)
        partner.server.rules.clear()
        if fault == "down":
            return partner.line.go_down()
        with open(partner / "f", "ab" if fault == "grown" else "r+b") as file:
            file.write(b"more")

    partner.server.on("READ", fail)
    sh.fails(f"{tool} $M/partner/f $M/lake/")
    assert bucket.versions() == [] and (partner / "f").exists()
    assert bucket.uploads(clock.partition() + "f") == []


def test_f4_a_killed_copy_publishes_nothing(partner, bridge, bucket, sh):
    partner.put("f", random_bytes(40 * MIB))
    m = bridge()
    partner.line.after(20 * MIB, partner.line.flowing.clear)
    with sh.start("exec cp $M/partner/f $M/lake/") as cp:
        wait_until(lambda: not partner.line.flowing.is_set(), "the stall")
        cp.send_signal(signal.SIGINT)
        assert cp.wait(10) == -signal.SIGINT
    partner.line.flowing.set()
    m.try_unmount()
    assert bucket.versions() == []


def test_mv_spares_a_source_that_was_replaced_meanwhile(partner, bridge, bucket, proxy, sh):
    partner.put("f", b"first")
    bridge()
    proxy.on("PUT", lambda request: partner.put("f", b"the next delivery") and None)
    assert "busy" in sh.fails("mv $M/partner/f $M/lake/")
    assert partner.contents() == {"f": b"the next delivery"}
    assert list(bucket.contents().values()) == [b"first"]


def test_the_top_has_only_the_sources(partner, bridge, sh, work):
    m = bridge("--write-behind", work / "journal")
    assert sh("ls $M") == "lake\npartner\n"
    for action in (lambda: os.mkdir(m / "x"), (m / "x").touch, lambda: os.rmdir(m / "lake")):
        with pytest.raises(OSError) as caught:
            action()
        assert caught.value.errno in (errno.EROFS, errno.EACCES)
    sh("echo a >$M/partner/f; echo b >$M/lake/f")
    assert os.stat(m / "partner/f").st_ino != os.stat(m / "lake/f").st_ino
    assert os.listdir(work / "journal") == ["lake"]
    m.unmount()


def test_two_folders_of_one_account_share_its_connections(partner, mount, sh):
    partner.put("in/f", random_bytes(20 * MIB)), (partner / "out").mkdir()
    sources = [f"{name}={partner.url}/{name}" for name in ("in", "out")]
    mount(*partner.options, "--connections=1", source=sources)
    sh("mv $M/in/f $M/out/")
    assert partner.contents() == {"out/f": random_bytes(20 * MIB)} and partner.line.made == 1


@on_scripted
def test_each_account_gets_only_its_own_password(partner, partner_of, proftpd, mount, env, work):
    other = partner_of(proftpd)
    block = other.client.config.read_text().replace("Host partner", "Host other")
    partner.client.config.write_text(partner.client.config.read_text() + block)
    sources = [f"a={partner.url}", f"b-2=sftp://other{other.root}"]
    shared = hourfs("mount", *sources, work, *partner.options, env=env)
    assert shared.returncode == 2 and "its own password" in shared.stderr
    own = {"HOURFS_SFTP_PASSWORD_A": partner.server.password}
    own["HOURFS_SFTP_PASSWORD_B_2"] = proftpd.password
    mount(*partner.client.options, source=sources, env={**env, **own})
    (work / "a").write_text(partner.server.password), (work / "b-2").write_text(proftpd.password)
    mount(*partner.client.options, "--password-file", work, source=sources)
    assert partner.server.guesses == [[partner.server.password]] * 2


@pytest.mark.parametrize(
    "sources, cause",
    [
        (["a=file:///", "file:///"], "NAME=SOURCE"),
        (["a=file:///", "a=file:///"], "two sources"),
        (["..=file:///"], "name of a folder"),
        (["a/b=file:///"], "name of a folder"),
        (["=file:///"], "name of a folder"),
    ],
)
def test_bad_names_are_usage_errors(sources, cause, env, work):
    result = hourfs("mount", *sources, work, env=env)
    assert result.returncode == 2 and cause in result.stderr


def test_sshfs_is_an_ordinary_source(partner, mount, bucket, clock, sh, work):
    files = deliver(partner)
    mount()
    (work / "sshfs").mkdir()
    command = [program("sshfs"), "-f", "-F", partner.client.config]
    with subprocess.Popen([*command, f"partner:{partner.root}", work / "sshfs"]) as sshfs:
        try:
            wait_until(lambda: is_mounted(work / "sshfs"), "sshfs")
            sh("cp sshfs/* $M/")
        finally:
            subprocess.run(["fusermount3", "-uzq", work / "sshfs"])
            sshfs.terminate()
    assert bucket.contents() == {clock.partition() + name: data for name, data in files.items()}
