"""What watch sends, and when: the ledger, the primary key, and the simple sinks."""

import random
import signal
import sqlite3
import time

import pytest
from rig.common import MIB, peak_memory, wait_until
from rig.proxy import refusal
from rig.watch import FILE, parse

ROW = b"id\n1\n"


@pytest.fixture
def lake(watch, bucket):
    watch.source = bucket.url + "/orders"
    return watch


def test_only_new_and_replaced_files_are_sent(lake, bucket, proxy):
    bucket.put("orders/m.csv", ROW)
    bucket.put("orders-old/a.csv", ROW)
    assert lake() == [{"id": "1", FILE: "orders/m.csv"}]
    # Within the same second, sorting before it, and of the same size.
    bucket.put("orders/a b+c%20é.csv", ROW)
    bucket.put("orders/m.csv", b"id\n2\n")
    assert lake() == [{"id": "1", FILE: "orders/a b+c%20é.csv"}, {"id": "2", FILE: "orders/m.csv"}]
    assert {request.kind for request in proxy.requests} == {"LIST", "GET"}
    proxy.forget()
    assert lake() == []
    assert {request.kind for request in proxy.requests} == {"LIST"}


def test_a_slow_upload_that_appears_with_an_old_time_is_sent(lake, bucket):
    where = {"Bucket": bucket.name, "Key": "orders/a.csv"}
    where["UploadId"] = bucket.client.create_multipart_upload(**where)["UploadId"]
    tag = bucket.client.upload_part(**where, PartNumber=1, Body=ROW)["ETag"]
    time.sleep(1.1)
    bucket.put("orders/b.csv", ROW)
    assert lake.files() == ["orders/b.csv"]
    parts = {"Parts": [{"PartNumber": 1, "ETag": tag}]}
    bucket.client.complete_multipart_upload(**where, MultipartUpload=parts)
    assert lake.files() == ["orders/a.csv"]


def test_more_files_than_a_page_come_in_key_order(watch, minio):
    bucket, keys = minio.bucket(), [f"{n:04}.csv" for n in range(1100)]
    bucket.put_many(keys)
    watch.source = bucket.url
    assert watch.files("--no-header") == keys
    assert watch("--no-header") == []


def test_landings_of_one_name_come_in_the_order_in_which_they_landed(watch, work):
    names = ["a.csv", *(f"a~{number}.csv" for number in range(2, 13)), "b.csv"]
    for name in names:
        (work / name).write_bytes(ROW)
    assert watch.files() == names


def test_an_sftp_folder_is_watched(watch, partner):
    (partner.root / "in").mkdir()
    (partner.root / "in/a.csv").write_bytes(ROW)
    watch.source = partner.url
    assert watch.files(*partner.options) == ["in/a.csv"]
    assert watch(*partner.options) == []


def test_hidden_and_temporary_names_are_skipped_unless_meant(watch, work):
    (work / "_temporary").mkdir()
    for name in ["a.csv", ".b.csv", "_c.csv", "d.csv.part", "e.tmp", "_temporary/f.csv"]:
        (work / name).write_bytes(ROW)
    assert watch.files() == ["a.csv"]
    assert watch.files("--match=.*") == watch.files(r"--match=\.csv") == []
    assert watch.files("--match=^_c") == ["_c.csv"]


def test_an_unknown_ending_needs_a_format_and_the_attribute_can_be_renamed(watch, work):
    (work / "a.dat").write_bytes(ROW)
    assert watch(status=1) == []
    assert "--format" in watch.said
    assert watch("--format=CSV", "--file-name-attribute=from") == [{"id": "1", "from": "a.dat"}]


def test_a_local_file_that_is_still_growing_waits(watch, work):
    with open(work / "a.csv", "wb", buffering=0) as file:
        file.write(b"id\n1")
        run = watch.start("--once", settle=0.5)
        while run.poll() is None:
            file.write(b"1")
            time.sleep(0.02)
    assert run.stdout.read() == b""
    assert len(watch(settle=0.1)) == 1


def test_it_polls_across_an_outage_until_it_is_stopped(lake, bucket, proxy):
    bucket.put("orders/a.csv", ROW)
    run = lake.start("--interval=0.1")
    assert b"a.csv" in run.stdout.readline()
    proxy.on("LIST", lambda request: refusal(403, "AccessDenied"), times=2)
    proxy.on("GET", lambda request: refusal(403, "AccessDenied"), times=1)
    bucket.put("orders/b.csv", ROW)
    assert b"b.csv" in run.stdout.readline()
    run.send_signal(signal.SIGTERM)
    assert run.communicate(timeout=20)[0] == b"" and run.returncode == 0
    assert lake() == []


def test_d1_a_file_that_is_damaged_on_its_way_is_not_taken_for_bad(lake, bucket, proxy, plain):
    (plain(source=lake.source) / "large.csv").write_text("a,b\n" + "1,2\n" * 1_000_000)

    def break_a_row(request):
        reply = proxy.forward(request)
        reply.body = reply.body.replace(b"1,2\n", b"1,,,", 1)
        return reply

    proxy.on("GET", lambda r: break_a_row(r) if "=1048576-" in r.headers["range"] else None)
    assert lake(status=1) == [] and "will be tried again" in lake.said and "checksum" in lake.said


def test_a_primary_key_holds_back_unchanged_rows(watch, work):
    (work / "1.csv").write_text("shop,id,sum\na,1,5\nb,1,6\na1,2,7\na,12,7\n")
    assert [row["__op"] for row in watch("--primary-key=shop,id")] == ["insert"] * 4
    (work / "2.csv").write_text("sum,id,shop\n5,1,a\n9,1,b\n1,3,c\n2,3,c\n")
    (work / "3.csv").write_text("Shop,ID,sum,new\na,1,5,x\n")
    assert watch.rows("--primary-key=shop,id") == [
        {"sum": "9", "id": "1", "shop": "b", "__op": "update"},
        {"sum": "1", "id": "3", "shop": "c", "__op": "insert"},
        {"sum": "2", "id": "3", "shop": "c", "__op": "update"},
        {"Shop": "a", "ID": "1", "sum": "5", "new": "x", "__op": "update"},
    ]


@pytest.mark.parametrize(
    "text, words",
    [("n,id\n1,1\n2,\n", "is empty"), ("n,id\n1,1\n2\n", "is null"), ("n\n1\n", "no column 'id'")],
)
def test_a_row_without_its_key_makes_the_file_bad(watch, work, text, words):
    (work / "a.csv").write_text(text)
    (work / "b.csv").write_text("n,id\n1,1\n")
    options = ["--primary-key=id", "--pad-rows"]
    assert watch(*options, status=1) == [{"n": "1", "id": "1", FILE: "b.csv", "__op": "insert"}]
    assert words in watch.said


def test_a_sink_that_fails_or_is_slow_loses_nothing(watch, work, tmp_path):
    for name in "abc":
        (work / f"{name}$(x).csv").write_text(f"id\n{name}\n")
    out, gate = tmp_path / "out", tmp_path / "gate"
    command = f"case $HOURFS_FILE in b*) test -e {gate} || exit 7;; esac; sleep 0.3; cat >> {out}"
    options = ["--primary-key=id", "--sink", f"exec:{command}"]
    watch(*options, status=1)
    assert "b$(x).csv" in watch.said and "status 7" in watch.said
    gate.touch()
    watch(*options)
    assert [(row["id"], row["__op"]) for row in parse(out.read_text())] == [
        (name, "insert") for name in "abc"
    ]


def test_a_full_or_closed_output_records_nothing(watch, work):
    (work / "a.csv").write_text("id\n" + "1\n" * 100_000)
    with open("/dev/full", "wb") as full:
        assert watch.start("--once", stdout=full).wait(20) == 1
    run = watch.start()
    run.stdout.close()
    assert run.wait(20) == 1
    assert len(watch()) == 100_000


def test_kills_lose_no_row_and_leave_no_torn_one(watch, work, tmp_path):
    out, chance, count = tmp_path / "out.jsonl", random.Random(7), 0
    options = ["--primary-key=id", "--sink", f"file:{out}"]
    for round in range(12):
        for number in range(5):
            ids = range(count, count := count + 2000)
            (work / f"{round}-{number}.csv").write_text("id\n" + "".join(f"{n}\n" for n in ids))
        run = watch.start(*options)
        time.sleep(chance.uniform(0, 0.15))
        run.kill()
        run.wait()
    with open(out, "a") as file:
        file.write('{"id":"12}')
    watch(*options)
    records = parse(out.read_text())
    assert {(row["id"], row["__op"]) for row in records} == {
        (str(n), "insert") for n in range(count)
    }


def test_a_state_serves_one_watcher_of_one_source_and_a_known_version(watch, work, tmp_path):
    (work / "a.csv").write_bytes(ROW)
    state = ["--state", tmp_path / "state"]
    first = watch.start(*state)
    first.stdout.readline()
    watch(*state, status=1)
    assert "another" in watch.said
    first.terminate()
    first.wait(20)
    assert watch(*state) == []
    watch(*state, "--primary-key=id", status=1)
    assert "primary" in watch.said
    with sqlite3.connect(tmp_path / "state") as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    database.close()
    watch(*state, status=1)
    assert "a later hourfs" in watch.said


@pytest.mark.memory
def test_a_file_larger_than_the_memory_is_sent_whole(watch, work, tmp_path):
    (work / "a.csv").write_text("id,text\n" + f"1,{'x' * 1000}\n" * 250_000)
    done = tmp_path / "count"
    run = watch.start("--memory=64M", "--sink", f"exec:wc -l > {done}")
    wait_until(lambda: done.exists() and done.read_text(), "the records")
    assert int(done.read_text()) == 250_000
    assert peak_memory(run.pid) < 160 * MIB


@pytest.mark.parametrize(
    "options",
    ["--sink=kafka", "--table=t", "--delimiter=ab", "--format=xml", "--encoding=x", "--match=("],
)
def test_a_wrong_option_is_named(watch, options):
    watch(options, status=2)
    assert options[2:].partition("=")[0] in watch.said
