"""hourfs status, and the log."""

import json
import os
import re
import socket
import subprocess
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rig.common import HOURFS, MIB, is_mounted, random_bytes, wait_until
from rig.mount import hourfs
from rig.proxy import refusal


def shown(mount, *options):
    said = hourfs("status", mount, *options, env=mount.env)
    assert said.returncode == 0 and not said.stderr, said.stderr
    return said.stdout


def status(mount):
    return json.loads(shown(mount, "--json"))


def transfers_once(mount, condition):
    def look():
        found = [one for source in status(mount)["sources"] for one in source["transfers"]]
        return found and condition(*found) and found

    return wait_until(look, "a transfer", pause=0.05)


@pytest.fixture
def gate():
    """Holds up whatever waits at it, until the test opens it or ends."""
    event = threading.Event()
    event.hold = lambda request: event.wait(60) and None
    yield event
    event.set()


def test_it_counts_requests_bytes_and_retries_as_the_server_does(plain, bucket, proxy):
    m = plain()
    before = status(m)["sources"][0]
    proxy.on("PUT", refusal(503, "SlowDown"), times=2)
    (m / "f").write_bytes(bytes(1000))
    assert (m / "f").read_bytes() == bytes(1000)
    now = status(m)
    (source,) = now["sources"]
    assert source["requests"] - before["requests"] == len(proxy.requests)
    assert (source["url"], source["retries"], source["sent_bytes"]) == (bucket.url, 2, 3000)
    assert "SlowDown" in source["last_retry"]["cause"] and before["last_retry"] is None
    assert source["received_bytes"] > 1000 and source["transfers"] == []
    assert (now["pid"], now["errors"], now["buffer_limit_bytes"]) == (m.pid, 0, 192 * MIB)
    assert now["resident_bytes"] > MIB and "with 2 retries" in shown(m)


def test_an_upload_shows_its_progress(mount, bucket, proxy, clock, sh, work, gate):
    (work / "big").write_bytes(random_bytes(20 * MIB))
    m = mount()
    proxy.on("PART", lambda part: part.query["partNumber"] == "3" and gate.hold(part))
    with sh.start("cp big $M/") as copy:
        (upload,) = transfers_once(m, lambda one: one["done_bytes"] == 16 * MIB)
        url = f"{bucket.url}/{clock.partition()}big"
        assert (upload["url"], upload["direction"], upload["size_bytes"]) == (
            url,
            "upload",
            20 * MIB,
        )
        assert upload["bytes_per_second"] > 0 and status(m)["buffer_bytes"] >= 4 * MIB
        assert re.search(rf"upload +{url}: 16.0.MiB of 20.0.MiB \(80%\), .*/s", shown(m))
        gate.set()
    assert copy.returncode == 0 and status(m)["sources"][0]["transfers"] == []


def test_a_bridge_shows_both_ends_of_a_copy(mount, partner, bucket, proxy, sh, gate):
    partner.put("big", random_bytes(60 * MIB))
    m = mount(*partner.options, "--memory=32M", source=[f"in={partner.url}", f"lake={bucket.url}"])
    proxy.on("PART", gate.hold)
    with sh.start("cp $M/in/big $M/lake/"):
        down, up = transfers_once(m, lambda *found: len(found) == 2)
        assert (down["direction"], down["url"]) == ("download", f"{partner.url}/big")
        assert 0 < down["done_bytes"] < down["size_bytes"] == 60 * MIB
        assert (up["done_bytes"], up["size_is_final"]) == (0, False)
        gate.set()
    with open(m / "in/new", "wb", buffering=0) as file:
        file.write(b"abc")
        assert transfers_once(m, lambda one: True)[0]["url"] == f"{partner.url}/new"
    sftp, s3 = status(m)["sources"]
    assert sftp["name"] == "in" and sftp["received_bytes"] > 60 * MIB <= s3["sent_bytes"]
    assert sftp["requests"] > 0


def test_queued_writes_and_those_that_failed(plain, proxy, tmp_path, gate):
    m = plain("--write-behind", tmp_path / "journal")
    proxy.on("PUT", lambda put: gate.hold(put) or put.key == "c" and refusal(403, "AccessDenied"))
    for name in "abc":
        (m / name).write_bytes(bytes(100))
    fields = ["queued_files", "queued_bytes", "unstored_files"]
    assert [*map(status(m)["sources"][0].get, fields)] == [3, 300, 0]
    gate.set()
    wait_until(lambda: [*map(status(m)["sources"][0].get, fields)] == [1, 100, 1], "the uploads")
    assert [error["path"] for error in status(m)["last_errors"]] == ["/c"]


@pytest.mark.parametrize(
    "reply, said",
    [((400, "Quaint"), "Input/output error"), ((404, "NoSuchBucket"), "No such file")],
)
def test_the_cause_of_an_error_is_there_and_in_the_log(plain, proxy, sh, work, reply, said):
    (work / "f").write_text("x")
    m = plain()
    proxy.on("PUT", refusal(*reply, x_amz_request_id="ID42"))
    assert said in sh.fails("mkdir $M/d; cp f $M/d/")
    error = status(m)["last_errors"][0]
    assert (error["level"], error["path"]) == ("error", "/d/f")
    for text in (error["message"], shown(m), m.log):
        assert re.search(rf"'/d/f'.*{reply[1]}.*request ID42", text)


def test_only_the_last_errors_are_kept_and_repeats_are_counted(plain):
    m = plain()
    for name in [*range(30), 29, 29]:
        with pytest.raises(PermissionError):
            os.symlink("x", m / str(name))
    now = status(m)
    assert [error["path"] for error in now["last_errors"]] == [f"/{n}" for n in range(10, 30)]
    assert (now["errors"], now["last_errors"][-1]["repeats"]) == (32, 3)


def test_it_answers_while_every_thread_waits_for_the_store(plain, bucket, proxy, sh):
    m = plain("--memory=16M")
    proxy.on("PUT", refusal(500, "InternalError"))
    with sh.start("seq 40 | xargs -P40 -I{} sh -c 'echo x >$M/{}'"):
        try:
            transfers_once(m, lambda *found: len(found) >= 16)
            wait_until(lambda: "being tried: InternalError" in shown(m), "a warning", pause=0.5)
        finally:
            proxy.rule = None
    assert len(bucket.keys()) == 40


def test_prometheus_reads_the_metrics(mount, bucket, minio):
    name = 'a"b\\c'
    m = mount(source=[f"{name}={bucket.url}", f"other={minio.bucket().url}"])
    (m / name / "f").write_text("12345")
    families = list(text_string_to_metric_families(shown(m, "--prometheus")))
    samples = {
        (sample.name, *map(sample.labels.get, ["source", "direction"])): sample.value
        for family in families
        for sample in family.samples
        if sample.labels["mountpoint"] == str(m)
    }
    assert len(samples) == sum(len(family.samples) for family in families)
    assert samples["hourfs_sent_bytes_total", name, None] == 5
    assert samples["hourfs_transfers", "other", "upload"] == 0
    assert samples["hourfs_buffer_limit_bytes", None, None] == 192 * MIB
    assert {family.type for family in families} == {"counter", "gauge"}


def test_a_missing_or_dead_mount_is_named(plain, env, work):
    said = hourfs("status", work, env=env)
    assert said.returncode == 1 and "no hourfs is mounted" in said.stderr
    m = plain()
    assert hourfs("status", m, "--json", "--prometheus", env=env).returncode == 2
    os.kill(m.pid, 9)
    assert m.has_ended(30)
    said = hourfs("status", m, env=env)
    m.kill()
    assert said.returncode == 1 and "has died" in said.stderr and not said.stdout


@pytest.fixture
def machine(machine, minio):
    machine.give_keys(minio, "alice")
    machine("chown alice /mnt/lake")
    return machine


def test_only_root_and_the_owner_may_ask(machine, minio, bucket):
    machine(f"hourfs mount {bucket.url} /mnt/lake --endpoint {minio.url}", user="alice")
    for user in ("alice", "root"):
        assert bucket.url in machine("hourfs status /mnt/lake", user=user)
    assert "only root and" in machine.fails("hourfs status /mnt/lake", user="bob")
    device = machine("findmnt -nro MAJ:MIN /mnt/lake").strip()
    ask = (
        "import socket; s = socket.socket(socket.AF_UNIX); "
        f"s.connect('\\0hourfs/status/{device}'.ljust(108, '\\0')); print(len(s.recv(1)))"
    )
    answers = [machine("python3 -", input=ask, user=user) for user in ("alice", "bob")]
    assert answers == ["1\n", "0\n"]


def test_a_daemon_logs_to_syslog_with_levels(machine, minio, bucket, work):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(f"{work}/log")
        syslog.settimeout(30)
        machine(f"chmod 666 {work}/log; mkdir /run/dev; cp -a /dev/null /run/fuse /run/dev")
        machine(f"touch /run/dev/log; mount -n --bind {work}/log /run/dev/log")
        machine("mount -n --rbind /run/dev /dev")
        mount = f"hourfs mount {bucket.url} /mnt/lake --endpoint {minio.url} --verbose 2>/dev/null"
        machine(f"{mount}; echo >/mnt/lake/f; ! ln -s f /mnt/lake/g", user="alice")
        lines = []
        while not lines or "cannot create" not in lines[-1]:
            lines.append(syslog.recv(4096).decode())
    assert re.match(r"<27>.* hourfs\[\d+\]: error: cannot create '/g'", lines[-1])
    assert any(re.match(r"<31>.*: debug: PUT \S+/f: 200, request \w+", line) for line in lines)


@pytest.mark.parametrize("journal, start", [(False, "hourfs: "), (True, "<3>")])
def test_in_front_it_logs_to_stderr(minio, bucket, env, work, tmp_path, journal, start):
    with open(tmp_path / "said", "w") as said:
        stream = os.fstat(said.fileno())
        env = {**env, "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino + (not journal)}"}
        command = [HOURFS, "mount", "-f", bucket.url, work, "--endpoint", minio.url]
        with subprocess.Popen(command, env=env, stderr=said) as daemon:
            try:
                wait_until(lambda: is_mounted(work), "the mount")
                pytest.raises(PermissionError, os.symlink, "x", work / "g")
            finally:
                daemon.terminate()
    assert (tmp_path / "said").read_text().startswith(f"{start}error: cannot create '/g'")
