"""I4: each delivery is in the bucket once, whatever is killed, cut, changed or run twice."""

import itertools
import os
import random
import signal
import threading
import time

import pytest
from rig import scripted as s
from rig.common import KIB, MIB, peak_memory, random_bytes, wait_until
from rig.proxy import Proxy, Reply, flipped, refusal

on_scripted = pytest.mark.parametrize("partner", ["scripted"], indirect=True)


def deliver(partner, count, large=0, lead="f"):
    sizes = [6 * MIB] * large + [KIB] * (count - large)
    names = [f"d{number % 3}/{lead}{number}.csv" for number in range(count)]
    return {
        name: partner.put(name, random_bytes(size, name), 900) for name, size in zip(names, sizes)
    }


def check_once(ingest, files, retired="processed/"):
    assert ingest.by_name() == {name[3:]: [content] for name, content in files.items()}
    expected = {} if retired is None else {retired + name: data for name, data in files.items()}
    assert {k: v for k, v in ingest.partner.contents().items() if not k.endswith(".ok")} == expected


@pytest.mark.parametrize(
    "mode, retired",
    [([], "processed/"), (["--delete"], None), (["--keep"], ""), (["--marker=.ok"], "processed/")],
)
def test_i4_killed_at_any_point_and_run_in_another_hour(mode, retired, partner, ingest, proxy):
    """A kill follows a seeded number of events: S3 requests and replies, or bytes over SFTP."""
    chance, files, kills = random.Random(str(mode)), {}, 0
    options = [*mode, "--part-size=5M", "--concurrency=4"]
    for hour in range(int(os.environ.get("HOURFS_KILLS", 12))):
        news = deliver(partner, 6, large=hour % 2, lead=f"h{hour}-")
        files.update(news)
        for name in news if "--marker=.ok" in mode else []:
            partner.put(name + ".ok")
        run, events, fatal = None, itertools.count(), chance.randrange(4, 36)

        def pass_on(request):
            if next(events) == fatal:
                run.kill()
            reply = proxy.forward(request)
            if next(events) == fatal:
                threading.Timer(chance.random() * 0.004, run.kill).start()
            return reply

        proxy.rule = pass_on
        run = ingest.start(*options, hours_later=hour % 20)
        run.communicate()
        kills += run.returncode == -signal.SIGKILL
    proxy.rule = None
    ingest(*options, hours_later=21)
    check_once(ingest, files, retired)
    assert kills >= 8 and ingest.leases() == []
    for key in {request.key for request in proxy.seen("PART")}:
        assert ingest.bucket.uploads(key) == []


@on_scripted
@pytest.mark.parametrize("obeyed", [False, True])
@pytest.mark.parametrize(
    "kind, nth, mode",
    [("MKDIR", 0, []), ("RENAME", 0, []), ("RENAME", 0, ["--delete"]), ("REMOVE", 0, ["--delete"])]
    + [("RENAME", nth, ["--marker=.ok"]) for nth in range(2)],
)
def test_i4_killed_while_retiring(kind, nth, mode, obeyed, partner, ingest):
    files, count = deliver(partner, 1), itertools.count()
    if "--marker=.ok" in mode:
        partner.put("d0/f0.csv.ok")

    def kill(request):
        if next(count) == nth:
            run.kill()
            return s.obey_then_cut(request) if obeyed else s.CUT

    partner.server.on(kind, kill)
    run = ingest.start(*mode)
    assert run.wait() == -signal.SIGKILL and run.communicate()
    wait_until(lambda: not any(t.is_active() for t in partner.server._transports), "the cut")
    ingest(*mode, hours_later=1)
    check_once(ingest, files, None if "--delete" in mode else "processed/")
    assert not (partner / "d0/f0.csv.ok").exists()


@pytest.mark.parametrize("mode", [[], ["--delete"]])
def test_i4_the_same_name_size_and_time_prove_nothing(mode, partner, ingest):
    for hour, content in enumerate([b"first", b"other"]):
        partner.put("f", content)
        os.utime(partner / "f", (1577836800, 1577836800))
        assert ingest(*mode, hours_later=hour) == {"f": "landed"}
    assert ingest.by_name() == {"f": [b"first", b"other"]}


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("change", ["grows", "is rewritten", "is replaced"])
def test_a_file_that_changes_during_the_transfer(change, local, partner, ingest, proxy):
    old = partner.put("f", random_bytes(40 * MIB), 900)
    new = old + b"more" if change == "grows" else random_bytes(40 * MIB, 1)

    def alter(request):
        target = partner.root.parent / "next" if change == "is replaced" else partner / "f"
        with open(target, "ab" if change == "grows" else "wb") as file:
            file.write(b"more" if change == "grows" else new)
        target.rename(partner / "f")

    ingest.source = str(partner.root) if local else partner.url
    proxy.on("CREATE", alter, times=1)
    ingest("--memory=32M")
    assert partner.contents() == {"f": new} and "left 1 for the next run" in ingest.said
    assert ingest(hours_later=1) == {"f": "landed"}
    whole_old = [[old, new]] if change == "is replaced" else []
    assert ingest.by_name()["f"] in [[new], *whole_old]


@on_scripted
@pytest.mark.parametrize("mode", [[], ["--delete"]])
def test_a_delivery_that_slips_in_before_the_move_still_lands(mode, partner, ingest):
    partner.put("f", b"8 bytes!", 900)
    partner.server.on("RENAME", lambda request: partner.put("f", b"the next") and None, times=1)
    ingest(*mode)
    assert partner.contents() == {"f": b"the next"}
    ingest(*mode, hours_later=1)
    assert ingest.by_name() == {"f": [b"8 bytes!", b"the next"]}


def test_i4_started_twice(partner, ingest, proxy):
    files, go = deliver(partner, 30), threading.Event()
    proxy.on("PUT", lambda request: "_hourfs" not in request.key and go.wait(60) and None)
    first = ingest.start()
    wait_until(ingest.leases, "the lease")
    for options in ([], ["--shard=1/2"]):
        assert ingest(*options, hours_later=1, status=1) == {}
        assert f"process {first.pid} on" in ingest.said
    go.set()
    ingest.finish(first)
    check_once(ingest, files)


def test_i4_shards_at_once(partner, ingest):
    files = deliver(partner, 200)
    runs = [ingest.start(f"--shard={n % 4}/4", hours_later=n) for n in range(4)]
    shares = [ingest.finish(run) for run in runs]
    assert sorted(name for share in shares for name in share) == sorted(files)
    assert min(map(len, shares)) > 25
    # Workers of different releases must agree.
    assert "d0/f108.csv" in shares[0] and "d0/f129.csv" in shares[3]
    check_once(ingest, files)


def lease_key(ingest, proxy):
    ingest.partner.put("d0/earlier", b"")
    ingest()
    return next(request.key for request in proxy.seen("PUT") if "_hourfs" in request.key)


def test_i4_a_lease_from_another_host_holds_while_it_is_renewed(partner, ingest, proxy, bucket):
    key, lease = lease_key(ingest, proxy), "hourfs lease 1\nelsewhere\nsystem\n7\n1\n{}\n"
    partner.put("f", b"text"), bucket.put(key, lease.format(0))
    proxy.forget()
    run = ingest.start()
    wait_until(lambda: proxy.count("GET"), "a look at the lease")
    time.sleep(0.2)
    bucket.put(key, lease.format(1))
    assert ingest.finish(run, 1) == {} and "process 7 on elsewhere is at it" in ingest.said
    assert ingest() == {"f": "landed"} and "waiting up to 30 s" in ingest.said


def test_i4_a_run_that_lost_its_lease_lands_no_more(partner, ingest, proxy, bucket):
    key = lease_key(ingest, proxy)
    partner.put("f", b"text")
    run = ingest.start(settle="7s")
    wait_until(ingest.leases, "the lease")
    bucket.put(key, "hourfs lease 1\nelsewhere\nsystem\n7\n1\n0\n")
    assert ingest.finish(run, 1)["f"]["outcome"] == "failed" and "taken over" in ingest.said
    assert list(ingest.by_name()) == ["earlier"] and ingest.leases() == [key]


def test_keys_that_may_not_delete_leave_the_lease_free(partner, ingest, proxy):
    proxy.on("DELETE", refusal(403, "AccessDenied"))
    for name in ("a", "b"):
        partner.put(name, b"text")
        assert ingest() == {name: "landed"}
    assert [ingest.bucket.get(key) for key in ingest.leases()] == [b""]


@pytest.mark.parametrize("ends", [True, False])
def test_an_outage_of_the_bucket(ends, partner, ingest, proxy):
    files, count, until = deliver(partner, 200), itertools.count(), []

    def outage(request):
        if next(count) == 30:
            until.append(time.monotonic() + (1 if ends else 1000))
        return until and time.monotonic() < until[0] and refusal(503, "ServiceUnavailable")

    proxy.rule = outage
    patience = "--retry-timeout=" + ("1m" if ends else "500ms")
    outcomes = list(ingest(patience, "--concurrency=2", status=int(not ends)).values())
    assert ends or (0 < outcomes.count("failed") < 30 and outcomes.count("left") > 100)
    proxy.rule = None
    ingest(hours_later=1)
    check_once(ingest, files)


@pytest.mark.memory
def test_a_hundred_thousand_files(partner, ingest, tmp_path_factory):
    """Into a mock that only counts, since MinIO would take minutes."""
    count, keys = 100_000, set()
    for folder in range(10):
        os.makedirs(partner / f"d{folder}")
    for number in range(count):
        with open(f"{partner.root}/d{number % 10}/f{number}", "wb") as file:
            file.write(b"%d" % number)

    def answer(request):
        if request.kind == "LIST":
            return Reply(200, b"<ListBucketResult></ListBucketResult>", {"server": "AmazonS3"})
        if request.kind == "PUT" and "_hourfs" not in request.key:
            assert request.key.endswith("/f" + request.body.decode()) and request.key not in keys
            keys.add(request.key)
        return Reply(200, headers={"etag": '"1"'}) if request.kind == "PUT" else Reply(404)

    mock = Proxy()
    mock.answer, ingest.endpoint = answer, mock.url
    partner.client.set(Port=partner.server.port, HostKeyAlias=f"[127.0.0.1]:{partner.line.port}")
    with open(os.devnull, "wb") as nowhere, ingest.start(stdout=nowhere) as run:
        wait_until(lambda: len(keys) > count * 0.9 or run.poll(), "most files", 170, 0.2)
        assert peak_memory(run.pid) < 200 * MIB
        assert b"100000 landed" in run.communicate()[1] and run.returncode == 0
    mock.stop()
    assert len(keys) == count == sum(len(names) for *_, names in os.walk(partner / "processed"))


@on_scripted
def test_a_locked_file_does_not_cost_a_mailbox_the_one_being_read(partner, ingest):
    partner.server.consumes = True
    large = partner.put("large", random_bytes(20 * MIB))
    partner.put("locked", b"x")
    partner.server.on("OPEN", lambda request: request.name == "locked" and s.status(s.FAILURE))
    assert ingest("--memory=16M", status=1) == {"large": "landed", "locked": "failed"}
    assert ingest.by_name() == {"large": [large]}


@on_scripted
@pytest.mark.parametrize("mode, retired", [([], "processed/"), (["--delete"], None)])
def test_a_gateway_whose_renames_change_the_time(mode, retired, partner, ingest):
    files = deliver(partner, 3)
    partner.server.on("RENAME", lambda request: os.utime(request.path))
    ingest(*mode)
    check_once(ingest, files, retired)


def test_without_partitions_a_removed_object_hides_no_later_one(partner, ingest, bucket):
    for age, content in [(900, b"one"), (800, b"two")]:
        partner.put("f.csv", content, age)
        ingest("--keep", "--partition=none")
    bucket.delete("f.csv")
    assert ingest("--keep", "--partition=none") == {"f.csv": "already landed"}


def test_i4_a_landing_that_is_damaged_as_it_is_compared_is_not_repeated(partner, ingest, proxy):
    def flip_a_range(request):
        reply = proxy.forward(request)
        reply.body = flipped(reply.body) if reply.status == 206 else reply.body
        return reply

    content = partner.put("f", random_bytes(200_000))
    ingest("--keep")
    proxy.on("GET", flip_a_range)
    ingest.start(hours_later=1).communicate(timeout=60)
    proxy.rule = None
    ingest(hours_later=2)
    assert ingest.by_name() == {"f": [content]}
