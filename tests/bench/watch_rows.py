"""The rows of hourfs watch."""

import csv
import functools
import random
import tempfile
from pathlib import Path

from rig.common import HOURFS
from rig.postgres import Postgres
from rig.watch import ARROW_PYTHON, FILE, with_arrow

from .contenders import time_command, time_s5cmd
from .rows import bucket_with_many_keys, row

ORDERS = 500_000
COLUMNS = "id,customer,city,placed,quantity,total,paid,note"


@functools.cache
def orders(scratch, ending):
    path, chance = scratch / f"orders-{ending}/orders.{ending}", random.Random(4)
    path.parent.mkdir()
    if ending == "parquet":
        table = f"pyarrow.csv.read_csv('{orders(scratch, 'csv')}')"
        script = f"import pyarrow.csv; pq.write_table({table}, '{path}', row_group_size=122_880)"
        with_arrow(script, scratch)
        return path
    words = ["gift", "by noon,", "fragile", '"rush"', "leave at door", "café", "second try"]
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.split(","))
        for number in range(ORDERS):
            who = [
                f"customer-{chance.getrandbits(20)}",
                chance.choice(["Lyon", "São Paulo", "Oslo"]),
            ]
            when = (
                f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02} 10:{number % 60:02}:00"
            )
            what = [chance.randint(1, 50), chance.randint(1, 10**6) / 100, chance.random() < 0.9]
            writer.writerow([number, *who, when, *what, " ".join(chance.sample(words, 3))])
    return path


def time_watch(site, source, *options, state=None, **more):
    with tempfile.TemporaryDirectory(dir=site.scratch) as folder:
        command = ["watch", source, "--once", "--settle=0", "--endpoint", site.url]
        command += ["--state", state or f"{folder}/state"]
        return time_command(site, HOURFS, *command, *options, **more)


def counted(site, lines, work):
    """`work` writes that many lines to the file that it is given."""

    def run():
        with tempfile.NamedTemporaryFile(dir=site.scratch) as out:
            result = work(out)
            with open(out.name, "rb") as written:
                assert sum(1 for _ in written) == lines
        return result

    return run


def converters(site, ending):
    path, script = orders(site.scratch, ending), Path(__file__).with_name("baseline_watch.py")

    def baseline(tool):
        return lambda out: time_command(site, ARROW_PYTHON, script, tool, path, stdout=out)

    works = {
        "hourfs": lambda out: time_watch(site, path.parent, stdout=out),
        "hourfs, key": lambda out: time_watch(site, path.parent, "--primary-key=id", stdout=out),
        "DuckDB": baseline("duckdb"),
        "Python": baseline("python"),
    }
    return {name: counted(site, ORDERS, work) for name, work in works.items()}


@row("P12", "watch: 500,000 rows of CSV to JSON Lines", "lan")
def from_csv(site):
    return converters(site, "csv")


@row("P12-pq", "watch: the same from Parquet", "lan")
def from_parquet(site):
    return converters(site, "parquet")


@row("P12-pg", "watch: the same CSV into PostgreSQL", "lan")
def into_postgres(site):
    path, server = orders(site.scratch, "csv"), site.stack.enter_context(Postgres())

    def loaded(load):
        database = server.database()
        columns = f"{COLUMNS.replace(',', ' text, ')} text, {FILE} text DEFAULT 'orders.csv'"
        database(f"CREATE TABLE orders ({columns})")
        result = load(database)
        assert database("SELECT count(*) FROM orders") == str(ORDERS)
        return result

    def hourfs(database):
        return time_watch(site, path.parent, "--sink", database.url, "--table=orders")

    def psql(database):
        return time_command(
            site, *database.command(rf"\copy orders ({COLUMNS}) FROM '{path}' CSV HEADER")
        )

    return {"hourfs": lambda: loaded(hourfs), "psql": lambda: loaded(psql)}


@row("P12-small", "watch: 10,000 small files in a bucket", "wan")
def many_files(site):
    bucket = site.server.bucket()
    bucket.put_many(f"{number:05}.csv" for number in range(10_000))

    def s5cmd():
        """Only fetches them, in any order."""
        with tempfile.TemporaryDirectory(dir=site.scratch) as folder:
            return time_s5cmd(site, "--numworkers", 64, "cp", f"{bucket.url}/*", folder)

    def hourfs(out):
        return time_watch(site, bucket.url, "--no-header", stdout=out)

    return {"hourfs": counted(site, 10_000, hourfs), "s5cmd": s5cmd}


@row("P12-idle", "watch: a look at 100,000 keys, none of them new", "wan", most_runs=1)
def idle(site):
    url, state = bucket_with_many_keys(site.server).url, site.scratch / f"idle-{site.port}"
    time_watch(site, url, "--no-header", state=state)

    def hourfs(out):
        return time_watch(site, url, "--no-header", state=state, stdout=out)

    return {"hourfs": counted(site, 0, hourfs), "s5cmd": lambda: time_s5cmd(site, "ls", url + "/*")}


@row("P12-flat", "watch: memory for one CSV file of 100 MB, and of 2 GB", "lan", most_runs=1)
def flat_memory(site):
    header, _, body = orders(site.scratch, "csv").read_bytes().partition(b"\n")

    def run(size):
        with tempfile.TemporaryDirectory(dir=site.scratch) as folder:
            with open(f"{folder}/large.csv", "wb") as file:
                file.writelines([header, b"\n", *[body] * round(size / len(body))])
            return time_watch(site, folder)

    return {"hourfs, 100 MB": lambda: run(100e6), "hourfs, 2 GB": lambda: run(2e9)}
