"""The PostgreSQL sink, against a real server."""

import csv
import random
import subprocess

import pytest
from rig.common import wait_until
from rig.watch import FILE, with_arrow


@pytest.fixture
def shop(postgres):
    database = postgres.database()
    database.sink = ["--sink", database.url, "--table", "orders"]
    return database


def test_it_creates_the_table_adds_columns_and_quotes_every_name(watch, work, shop):
    odd = 'x"); DROP TABLE t; --'
    quoted = odd.replace('"', '""')
    (work / "1.csv").write_text(f'select,"{quoted}"\n007,"a,""b""\n\\.\n\\N"\n\\.,\n')
    (work / "2.csv").write_text("New,select\né,3\n")
    watch("--sink", shop.url, "--table", odd)
    assert shop.rows(f'SELECT * FROM "{quoted}"') == [
        {"select": "007", odd: 'a,"b"\n\\.\n\\N', FILE: "1.csv", "New": None},
        {"select": "\\.", odd: "", FILE: "1.csv", "New": None},
        {"select": "3", odd: None, FILE: "2.csv", "New": "é"},
    ]


@pytest.mark.parametrize("key", [[], ["--primary-key=id"]])
def test_an_empty_value_is_null_wherever_the_column_is_not_text(watch, work, shop, key):
    shop("CREATE TABLE orders (a int, note text, id int PRIMARY KEY, b date, c int)")
    chance = random.Random(1)
    choices = {"a": ["", 1], "note": ["", "\t\t", "\r\n\n", "\\N", "\\"], "b": [""], "c": ["", 22]}
    rows = [
        {**{name: chance.choice(values) for name, values in choices.items()}, "id": number}
        for number in range(60_000)
    ]
    with open(work / "1.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    watch(*shop.sink, *key)
    assert shop.rows("SELECT a, note, id, b, c FROM orders ORDER BY id") == [
        {**row, **{name: row[name] or None for name in "abc"}} for row in rows
    ]


def test_parquet_columns_keep_their_types(watch, work, shop):
    with_arrow(
        "pq.write_table(pa.table({'n': [2**62, None], 'd': [Decimal('1.10'), None],"
        "'f': [float('nan'), 0.5], 't': pa.array([1, None], pa.timestamp('us', 'UTC')),"
        "'b': [True, None]}), 'a.parquet')",
        work,
    )
    watch(*shop.sink)
    assert shop("SELECT n + 1, d * 2, f * 2, t + '1 day', NOT b FROM orders").splitlines() == [
        f"{2**62 + 1}|2.20|NaN|1970-01-02 00:00:00.000001+00|f",
        "||1||",
    ]


def test_a_primary_key_upserts_and_the_last_row_wins(watch, work, shop):
    shop("CREATE TABLE orders (id int PRIMARY KEY, sum numeric, note text DEFAULT 'kept')")
    (work / "1.csv").write_text("ID,Sum\n1,5\n2,6\n2,7\n")
    (work / "2.csv").write_text("ID,Sum\n1,\n3,8\n")
    watch(*shop.sink, "--primary-key=id")
    rows = shop("SELECT id, sum, note FROM orders ORDER BY id")
    assert rows.split() == ["1||kept", "2|7|kept", "3|8|kept"]


def test_a_file_that_the_table_refuses_leaves_no_row_and_is_tried_again(watch, work, shop):
    shop("CREATE TABLE orders (id int)")
    (work / "1.csv").write_text("id\n1\nx\n")
    (work / "2.csv").write_text("id\n2\n")
    watch(*shop.sink, status=1)
    assert "1.csv" in watch.said and shop("SELECT id FROM orders") == "2"
    shop("ALTER TABLE orders ALTER id TYPE text")
    watch(*shop.sink)
    assert shop("SELECT id FROM orders ORDER BY id").split() == ["1", "2", "x"]


def test_a_file_with_no_header_does_not_become_columns(watch, work, shop):
    shop("CREATE TABLE orders (id int, name text)")
    (work / "1.csv").write_text("1,a\n2,b\n")
    watch(*shop.sink, status=1)
    assert "missing header" in watch.said and shop("SELECT count(*) FROM orders") == "0"


def test_a_crash_between_the_two_commits_duplicates_nothing(watch, work, shop):
    # The commit itself takes a second, and goes through after the watcher has been killed.
    shop(
        f"CREATE TABLE orders (id text PRIMARY KEY, {FILE} text);"
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END';"
        "CREATE CONSTRAINT TRIGGER nap AFTER INSERT ON orders INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION nap()"
    )
    (work / "1.csv").write_text("id\n1\n2\n")
    run = watch.start(*shop.sink, "--primary-key=id")
    napping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until(lambda: shop(napping), "the commit")
    run.kill()
    wait_until(lambda: shop("SELECT count(*) FROM orders") == "2", "the rows")
    watch(*shop.sink, "--primary-key=id")
    assert "2 records" in watch.said
    assert shop("SELECT id FROM orders ORDER BY id").split() == ["1", "2"]


def test_it_goes_on_after_losing_its_connection(watch, work, shop):
    shop("CREATE TABLE orders (id text)")
    (work / "1.csv").write_text("id\n1\n")
    watch.start(*shop.sink, "--interval=0.1", settle=0.1, stderr=subprocess.DEVNULL)
    wait_until(lambda: shop("SELECT count(*) FROM orders") == "1", "the first file")
    shop("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'hourfs'")
    (work / "2.csv").write_text("id\n2\n")
    wait_until(lambda: shop("SELECT id FROM orders").split() == ["1", "2"], "the second file")


def test_a_password_in_the_url_is_refused_and_not_repeated(watch, shop):
    watch("--sink", shop.url.replace("@", ":hunter2@"), "--table=orders", status=1)
    assert "PGPASSWORD" in watch.said and "hunter2" not in watch.said


@pytest.mark.parametrize("key", [[], ["--primary-key=id"]])
@pytest.mark.parametrize("last, cause", [("1,2,3", "line 200002"), ("x,y", "PostgreSQL says")])
def test_a_large_file_that_fails_at_its_end_leaves_no_row(watch, work, shop, key, last, cause):
    shop("CREATE TABLE orders (id int PRIMARY KEY, name text)")
    rows = "id,name\n" + "".join(f"{number},n{number}\n" for number in range(200_000))
    (work / "a.csv").write_text(f"{rows}{last}\n")
    (work / "b.csv").write_text("id,name\n-1,b\n")
    watch(*shop.sink, *key, status=1)
    assert cause in watch.said and shop("SELECT name FROM orders") == "b"
    (work / "a.csv").write_text(rows)
    watch(*shop.sink, *key)
    assert shop("SELECT count(*) FROM orders WHERE name = 'n' || id") == "200000"
