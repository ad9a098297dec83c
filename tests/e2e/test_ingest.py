"""hourfs ingest: which files go, where to, and what it says."""

import os
import pty
import signal
import threading
import time

import pytest
from rig import scripted as s
from rig.common import KIB, MIB, random_bytes, wait_until
from rig.mount import hourfs
from rig.proxy import refusal

on_scripted = pytest.mark.parametrize("partner", ["scripted"], indirect=True)


def processed(files):
    return {f"processed/{name}": content for name, content in files.items()}


@pytest.mark.parametrize("partner", ["openssh", "proftpd"], indirect=True)
@pytest.mark.parametrize("local", [False, True])
def test_i1_files_land_and_move_to_processed(local, partner, ingest, bucket, clock, proxy):
    sizes = {"a b+é%.csv": 9, "empty": 0, "sub/deep/b": 2 * MIB, "sub/large": 21 * MIB + 1}
    files = {name: partner.put(name, random_bytes(size, size), 900) for name, size in sizes.items()}
    ingest.source = str(partner.root) if local else partner.url
    ingest.destination += "/orders"
    assert ingest() == dict.fromkeys(files, "landed")
    keys = {name: "orders/{}{}{{}}{}".format(*name.rpartition("/")) for name in files}
    keys = {name: key.format(clock.partition()) for name, key in keys.items()}
    assert ingest.landed() == {keys[name]: content for name, content in files.items()}
    assert partner.contents() == processed(files) and bucket.keys() == sorted(keys.values())
    assert {name: line["key"] for name, line in ingest.report.items()} == keys
    assert ingest.report["sub/large"]["bytes"] == sizes["sub/large"] and proxy.count("PART") == 3
    assert "4 landed (23.0" in ingest.said
    stored = bucket.head(keys["sub/large"])["Metadata"]["mtime"]
    assert int(float(stored)) == int((partner / "processed/sub/large").stat().st_mtime)
    assert ingest(hours_later=1) == {}


def test_the_checksum_is_crc32c_and_transfers_can_be_tuned(partner, ingest, proxy):
    partner.put("check", b"123456789"), partner.put("f", random_bytes(11 * MIB))
    ingest("--part-size=5M", "--multipart-threshold=10M", "--concurrency=1")
    assert ingest.report["check"]["checksum"] == "crc32c:e3069283"
    assert [request.size for request in proxy.seen("PART")] == [5 * MIB, 5 * MIB, MIB]
    partner.put("g", random_bytes(11 * MIB)), proxy.forget()
    assert ingest("--multipart-threshold=12M") == {"g": "landed"} and proxy.count("PART") == 0


def test_i2_only_settled_files_go(partner, ingest):
    partner.put("old", b"old", 900), partner.put("young", b"young")
    partner.put("backdated", b"1", 900), partner.put("growing", b"1")
    temporary = ["a.csv.filepart", "b.TMP", "c.part", ".d.csv.Ab12Cd", "~$e.xlsx"]
    for name in [*temporary, ".ssh/id_ed25519", "upload.tmp/f"]:
        partner.put(name, b"x", 900)
    began, run = time.monotonic(), ingest.start(settle="3s")
    seen = {}
    while run.poll() is None:
        for name in ("growing", "backdated"):
            partner.put(name, (partner / name).read_bytes() + b"1", 900 * (name == "backdated"))
        for name in ("old", "young"):
            if not (partner / name).exists():
                seen.setdefault(name, time.monotonic() - began)
        time.sleep(0.05)
    outcomes = {name: line["outcome"] for name, line in ingest.finish(run).items()}
    left = dict.fromkeys([*temporary, "growing", "backdated"], "left")
    assert outcomes == {"old": "landed", "young": "landed", **left}
    assert seen["old"] < seen.get("young", 1e9) and seen.get("young", 3) >= 3
    assert sorted(ingest.by_name()) == ["old", "young"]
    assert "left 2 for the next run (still changing)" in ingest.said
    assert "left 5 for the next run (a temporary or hidden name)" in ingest.said


@pytest.mark.parametrize("mode", [[], ["--delete"]])
def test_i2_markers(mode, partner, ingest):
    files = {name: partner.put(name, name.encode(), 900) for name in ("a.csv", "a.csv.done", "b")}
    assert ingest("--marker=.done", *mode) == {"a.csv": "landed", "b": "left"}
    assert "no marker yet" in ingest.said and list(ingest.by_name()) == ["a.csv"]
    stays = {"b": files.pop("b")}
    assert partner.contents() == {**stays, **({} if mode else processed(files))}


@pytest.mark.parametrize("mode", ["--keep", "--delete"])
def test_i2_a_marker_vouches_only_for_its_own_file(mode, partner, ingest):
    partner.put("a", b"half of the next", 100), partner.put("a.done", b"", 900)
    assert ingest("--marker=.done", mode) == {"a": "left"}


@pytest.mark.parametrize("template", [[], ["--partition=none"]])
def test_i3_nothing_is_overwritten(template, partner, ingest, clock):
    for number in range(6):
        partner.put("orders.csv.gz", b"delivery %d" % number, 900)
        os.utime(partner / "orders.csv.gz", (1577836800, 1577836800))
        assert ingest(*template) == {"orders.csv.gz": "landed"}
    names = ["orders.csv.gz", *(f"orders~{number}.csv.gz" for number in range(2, 7))]
    files = {name: b"delivery %d" % number for number, name in enumerate(names)}
    at = "" if template else clock.partition()
    assert ingest.landed() == {at + name: content for name, content in files.items()}
    assert partner.contents() == processed(files)


def test_a_new_delivery_of_the_same_bytes_lands_in_its_own_hour(partner, ingest):
    for hour in range(2):
        partner.put("_SUCCESS", b"", 900 - hour * 100)
        assert ingest(hours_later=hour) == {"_SUCCESS": "landed"}
    assert ingest.by_name() == {"_SUCCESS": [b"", b""]}


def test_a_source_that_is_partitioned_already_keeps_its_hours(partner, ingest):
    key = "year=2020/month=01/day=02/hour=03/f"
    for content in (b"one", b"two"):
        partner.put(key, content, 900)
        ingest()
    assert ingest.landed() == {key: b"one", f"{key}~2": b"two"}


@on_scripted
def test_keep_changes_nothing_and_lands_only_news(partner, ingest):
    partner.put("same", b"same", 900), partner.put("sub/changed", b"old", 900)
    assert set(ingest("--keep").values()) == {"landed"}
    partner.put("sub/changed", b"new", 500), partner.put("new", b"new", 500)
    partner.server.requests.clear()
    outcomes = ingest("--keep", hours_later=1)
    assert outcomes == {"same": "already landed", "sub/changed": "landed", "new": "landed"}
    assert ingest.by_name() == {"same": [b"same"], "changed": [b"old", b"new"], "new": [b"new"]}
    kinds = {request.kind for request in partner.server.requests}
    assert sorted(partner.server.seen("OPEN")) == ["changed", "new"]
    assert not kinds & {"MKDIR", "RENAME", "REMOVE", "WRITE", "SETSTAT"}


@pytest.mark.parametrize("tool", ["rsync -a", "cp"])
def test_the_mount_and_ingest_agree(tool, partner, ingest, mount, sh, proxy):
    partner.put("by-mount", b"one", 900)
    mount()
    sh(f"{tool} {partner.root}/by-mount $M/")
    partner.put("by-ingest", b"two", 900)
    assert ingest(hours_later=1) == {"by-mount": "already landed", "by-ingest": "landed"}
    mount(hours_later=2)
    assert sh(f"rsync -ai {partner.root}/processed/by-* $M/") == ""


@on_scripted
def test_a_dry_run_touches_nothing(partner, ingest, bucket, clock):
    files = {name: partner.put(name, b"text") for name in ("a", "b.tmp")}
    assert ingest("--dry-run", settle="1h") == {"a": "would land", "b.tmp": "left"}
    assert ingest.report["a"]["key"] == clock.partition() + "a"
    assert partner.contents() == files and bucket.versions() == partner.server.seen("OPEN") == []


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize(
    "given", ["done/2027", "./done/", "../archive", "{root}/done", "{link}/done"]
)
def test_processed_can_be_anywhere_and_is_never_ingested(given, local, partner, ingest):
    (partner.root.parent / "link").symlink_to(partner.root)
    given = given.format(root=partner.root, link=partner.root.parent / "link")
    ingest.source = str(partner.root) if local else partner.url
    partner.put("sub/f", b"text"), partner.put("processed/earlier", b"text")
    assert ingest("--processed", given) == {"sub/f": "landed"}
    assert (partner / given / "sub/f").read_bytes() == b"text"
    assert ingest("--processed", given, hours_later=1) == {}


def test_match(partner, ingest):
    for name in ("a.csv", "a.csv.bak", "in/b.csv", "c.json"):
        partner.put(name, b"text")
    assert ingest(r"--match=\.csv$") == {"a.csv": "landed", "in/b.csv": "landed"}


@pytest.mark.parametrize("local", [False, True])
def test_links_are_never_followed(local, partner, ingest, work):
    (work / "secret").write_text("secret")
    partner.put("sub/f", b"text")
    for name, target in {"sub/loop": "..", "secret": work / "secret"}.items():
        (partner / name).symlink_to(target)
    (partner / "self").symlink_to("self"), os.mkfifo(partner / "pipe")
    ingest.source = str(partner.root) if local else partner.url
    outcomes = ingest()
    assert outcomes.pop("sub/f") == "landed" and set(outcomes.values()) == {"left"}
    assert ingest.by_name() == {"f": [b"text"]} and "not a plain file" in ingest.said


@on_scripted
def test_i5_bad_files_do_not_stop_the_others(partner, ingest, proxy):
    bad = ["unreadable", "denied", "closed/f", os.fsdecode(b"latin\xe9")]
    files = {name: partner.put(name, b"text") for name in ["a", *bad, "z"]}
    partner.server.on("OPEN", lambda request: request.name == bad[0] and s.status(s.DENIED))
    partner.server.on("OPENDIR", lambda request: request.name == "closed" and s.status(s.DENIED))
    proxy.on("PUT", lambda request: request.key.endswith(bad[1]) and refusal(403, "AccessDenied"))
    failed = dict.fromkeys(["unreadable", "denied", "closed/", "latin\ufffd"], "failed")
    assert ingest(status=1) == {"a": "landed", "z": "landed", **failed}
    assert "2 landed" in ingest.said and "4 failed" in ingest.said and "UTF-8" in ingest.said
    assert sorted(partner.contents()) == sorted([*bad, "processed/a", "processed/z"])
    assert sorted(ingest.by_name()) == ["a", "z"] and len(files) == 6


@on_scripted
@pytest.mark.parametrize(
    "kind, code", [("RENAME", s.FAILURE), ("RENAME", s.DENIED), ("MKDIR", s.DENIED)]
)
def test_a_full_or_read_only_processed_folder(kind, code, partner, ingest):
    files = {"f": partner.put("f", b"text", 900)}
    partner.server.on(kind, s.status(code))
    for hour in range(2):
        assert ingest(status=1, hours_later=hour) == {"f": "failed"}
        assert "has landed, but cannot be moved" in ingest.said and partner.contents() == files
    partner.server.rules.clear()
    assert ingest(hours_later=2) == {"f": "already landed"}
    assert ingest.by_name() == {"f": [b"text"]} and partner.contents() == processed(files)


@on_scripted
@pytest.mark.parametrize(
    "habit", [{"consumes": True}, {"most_open": 1}, {"attributes": 0}], ids=str
)
def test_odd_servers(habit, partner, ingest):
    vars(partner.server).update(habit)
    files = {f"f{n}": partner.put(f"f{n}", random_bytes(n**7 * KIB // 10, n)) for n in range(6)}
    assert set(ingest().values()) == {"landed"}
    assert ingest.by_name() == {name: [content] for name, content in files.items()}
    assert partner.contents().items() <= processed(files).items()
    assert "consumes" in habit or len(partner.contents()) == len(files)


def test_a_service_outlives_cuts_and_renewed_keys(partner, ingest, proxy, minio, work):
    def write_keys(keys):
        lines = [f"{name.lower()} = {value}" for name, value in keys.items()]
        (work / "keys").write_text("\n".join(["[default]", *lines]))

    def delivers(name):
        partner.put(name, name.encode())
        wait_until((partner / "processed" / name).exists, name)

    ingest.env = {name: value for name, value in ingest.env.items() if "_KEY" not in name}
    ingest.env["AWS_SHARED_CREDENTIALS_FILE"] = str(work / "keys")
    write_keys(minio.credentials)
    with ingest.start("--interval=100ms", "--retry-timeout=500ms", settle="200ms") as run:
        try:
            delivers("first")
            partner.line.go_down()
            threading.Timer(1.5, setattr, (partner.line, "allowed", None)).start()
            delivers("second")
            write_keys(minio.temporary_credentials())
            expired = refusal(400, "ExpiredToken")
            proxy.rule = lambda request: "x-amz-security-token" not in request.headers and expired
            delivers("third")
        finally:
            run.send_signal(signal.SIGTERM)
        assert sorted(ingest.finish(run)) == ["first", "second", "third"]
    assert len(ingest.landed()) == 3 and ingest.leases() == []


def test_sigterm_aborts_a_large_file_and_frees_the_lease(partner, ingest, proxy, bucket, clock):
    files = {"f": partner.put("f", random_bytes(60 * MIB))}
    run = ingest.start("--memory=32M")
    proxy.on("PART", lambda request: run.send_signal(signal.SIGTERM) or time.sleep(0.3), times=1)
    assert ingest.finish(run, 1)["f"]["outcome"] == "left" and "stopped by a signal" in ingest.said
    assert bucket.keys() == bucket.uploads(clock.partition() + "f") == []
    assert partner.contents() == files


def test_a_terminal_gets_a_progress_bar(partner, ingest, proxy):
    partner.put("a", b"text"), partner.put("b", b"text")
    proxy.on("PUT", lambda request: request.key.endswith("/b") and time.sleep(0.7))
    ours, theirs = pty.openpty()
    with ingest.start(stderr=theirs) as run:
        assert run.wait(60) == 0
    shown = os.read(ours, 100000).decode()
    os.close(ours), os.close(theirs)
    assert "1/2 files" in shown and "MB/s" in shown and " left" in shown.partition("\n")[0]


@pytest.mark.parametrize(
    "words, cause",
    [
        (["/a", "s3://b", "--delete"], "--delete needs --marker or --settle"),
        (["/a", "s3://b", "--keep", "--processed=x"], "exclude each other"),
        (["/a", "s3://b", "--shard=4/4"], "0/4 to 3/4"),
        (["/a", "s3://b", "--match=*.csv"], "not a glob"),
        (["/a", "s3://b", "--replace"], "unknown option"),
        (["s3://a", "s3://b"], "the source must be"),
        (["/a", "sftp://b/"], "the destination must be"),
        (["/a", "s3://"], "the destination must be"),
    ],
)
def test_usage_errors(words, cause, env, minio):
    result = hourfs("ingest", *words, "--endpoint", minio.url, env=env)
    assert result.returncode == 2 and cause in result.stderr


def test_a_local_folder_can_be_the_destination(partner, ingest, work):
    partner.put("f", b"text")
    ingest.destination = str(work)
    assert ingest() == {"f": "landed"}
    assert [path.read_bytes() for path in work.rglob("*") if path.is_file()] == [b"text"]
    ingest.source = str(work.parent)
    assert ingest(status=1) == {} and "outside the source" in ingest.said
