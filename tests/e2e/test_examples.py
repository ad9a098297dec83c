"""Every example of the README, the docs, --help and the man pages, as it stands there.

A command is run by the function whose pattern it matches, or is named in CANNOT_RUN.
"""

import json
import os
import re
import shlex
import time

import pytest
from rig.common import clean_environment, is_mounted, wait_until
from rig.examples import examples
from rig.mount import hourfs
from rig.reader import Reader
from rig.sct_export import Export
from rig.watch import FILE, parse

CANNOT_RUN = {
    "scripts/demo": "installs packages with sudo; test_demo.py runs it",
    "scripts/test": "is this suite",
    "scripts/build --package && sudo apt install ./build-package/hourfs_*.deb": "needs sudo",
    "micromamba create -p /opt/duckdb -c conda-forge libduckdb": "downloads",
    "micromamba create -p ~/duckdb -c conda-forge libduckdb": "downloads",
    "export HOURFS_DUCKDB=~/duckdb/lib/libduckdb.so": "needs that download",
    "hourfs watch s3://lake/orders --sink 'exec:kcat -P -b broker -t orders'": "needs Kafka",
    "hourfs watch ./drop --sink 'exec:kcat -P -b broker -t orders'": "needs Kafka",
    "mount -t hourfs s3://lake /mnt/lake -o allow_other,part_size=16M": "needs root",
    "s3://lake /mnt/lake hourfs _netdev,allow_other 0 0": "is for fstab",
    "in=sftp://partner,lake=s3://lake /mnt/bridge hourfs _netdev 0 0": "is for fstab",
}
EXAMPLES = examples()
COMMANDS = {command for example in EXAMPLES for command, _ in example.commands}
ORDERS = b"id,total\n7,12.50\n"
HOUR = r"year=\d{4}/month=\d\d/day=\d\d/hour=\d\d/"
RUNNERS = {}


def runs(pattern):
    return lambda runner: RUNNERS.setdefault(pattern, runner)


def runner_of(command):
    return next((run for pattern, run in RUNNERS.items() if re.match(pattern, command)), None)


def landed(reader, folder):
    found = (re.fullmatch(f"{folder}{HOUR}(.*)", key) for key in reader.bucket.keys())
    return {key[1]: reader.bucket.get(key[0]) for key in found if key and key[1]}


def put_settled(path, content=ORDERS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (time.time() - 3600,) * 2)


def value_of(option, command):
    words = shlex.split(command)
    return words[words.index(option) + 1] if option in words else None


@runs("hourfs mount ")
def mounting(reader, command):
    reader.type(command)
    point = reader.path(re.search(r"/mnt/\w+", command)[0])
    assert is_mounted(point)
    for name, kind in re.findall(r" (?:(\w+)=)?(s3|sftp)://", command):
        if kind == "sftp":
            assert (point / name / "orders.csv").read_bytes() == ORDERS
        else:
            url = os.getxattr(point / name, "user.hourfs.url").decode()
            assert url.rstrip("/") == reader.bucket.url
    if value_of("--partition", command) == "none":
        (point / "plain").write_bytes(ORDERS)
        assert reader.bucket.contents() == {"plain": ORDERS}


@runs("hourfs unmount ")
def unmounting(reader, command):
    point = reader.path(command.split()[-1])
    assert is_mounted(point)
    reader.type(command)
    assert not is_mounted(point)


@runs("mkdir ")
def making_a_folder(reader, command):
    reader.type(command)
    assert reader.path(command.split()[-1]).is_dir()


@runs("cd ")
def changing_folder(reader, command):
    folder = reader.path(command.split()[-1])
    assert reader.type(f"{command}; pwd") == f"{folder}\n"
    reader.sh.folder = folder


@runs("(cp|rsync) ")
def copying(reader, command):
    reader.type(command)
    assert landed(reader, command.rpartition("/lake/")[2])["orders.csv"] == ORDERS


@runs("(ls|head|find) ")
def looking(reader, command):
    out = reader.type(command)
    assert re.search(r"orders\.csv|year=|id,total", out)
    return out


@runs("hourfs status .*--prometheus")
def exporting_metrics(reader, command):
    reader.type(command)
    metrics = reader.path("lake.prom").read_text()
    assert re.search(r"^hourfs_uptime_seconds\{", metrics, re.M)
    assert re.search(r"^hourfs_unstored_files\{.*\} 0$", metrics, re.M)
    reader.type("hourfs unmount /mnt/lake")
    reader.sh.run(f"set +e; {reader.localize(command)}")
    assert reader.path("lake.prom").read_text() == "", "a dead mount must not look alive"


@runs("hourfs status ")
def asking_status(reader, command):
    out = reader.type(command)
    assert out.startswith(f"{reader.path('/mnt/lake')}: hourfs ")
    assert f"\n{reader.bucket.url}\n  requests " in out and "errors: 0, warnings: 0" in out


@runs("hourfs ingest ")
def ingesting(reader, command):
    source, marker = command.split()[2], value_of("--marker", command)
    drop = reader.partner.root if source.startswith("sftp:") else reader.path(source)
    names = {f"{number}.csv" for number in range(40 if "--shard" in command else 1)}
    for name in names:
        put_settled(drop / name)
        if marker:
            put_settled(drop / (name + marker), b"")
    before = set(landed(reader, "orders/"))
    if "--interval" in command:
        reader.type_until(command, lambda _: (drop / "processed/0.csv").exists())
    else:
        reader.sh.env.update(JOB_COMPLETION_INDEX="2", AWS_BATCH_JOB_ARRAY_INDEX="5")
        reader.type(command)
    now = landed(reader, "orders/")
    new = (set(now) - before) & names
    assert new and (new < names if "--shard" in command else new == names)
    for name in new:
        assert now[name] == (drop / "processed" / name).read_bytes() == ORDERS
        assert not (drop / name).exists()


@runs("hourfs sct ")
def gathering(reader, command):
    reader.type(command)
    tables = ["sales.orders"] if "--tables" in command else ["hr.people", "sales.orders"]
    keys = [f"export/new-manifest-file/{table}.manifest" for table in tables]
    assert reader.bucket.keys("export/new-manifest-file/") == keys
    statements = reader.path("copy-sql/all.sql").read_text()
    assert value_of("--iam-role", command).lower() in statements.lower()
    for key in keys:
        assert f"'{reader.bucket.url}/{key}'" in statements
        (entry,) = json.loads(reader.bucket.get(key))["entries"]
        assert reader.bucket.get(entry["url"].removeprefix(f"{reader.bucket.url}/"))


@runs("hourfs watch s3://lake/orders .*postgresql:")
def filling_a_table(reader, command):
    reader.bucket.put("orders/new.csv", b"id,total\n8,3.25\n")
    select = "SELECT total FROM orders WHERE id = '8'"
    reader.type_until(command, lambda _: reader.database.run(select).stdout)
    assert reader.database(select) == "3.25"


@runs("hourfs watch s3://lake/orders .*exec:curl")
def posting(reader, command):
    reader.bucket.put("orders/new.csv", ORDERS)
    reader.type_until(command, lambda _: reader.hook.bodies)
    assert parse(reader.hook.bodies[0]) == [{"id": "7", "total": "12.50", FILE: "orders/new.csv"}]


@runs("hourfs watch ./drop --transform ")
def transforming(reader, command):
    put_settled(reader.path("drop/new.csv"))
    (record,) = parse(reader.type_until(command, lambda out: out.endswith("\n")))
    assert (record["id"], record["total"]) == (7, 12.5)


def set_scene(reader, text):
    """What an example takes for granted. The bucket is otherwise empty, as a newcomer's is."""
    put_settled(reader.path("orders.csv"))
    reader.partner.put("orders.csv", ORDERS, age=3600)
    if "hourfs sct " in text:
        export = Export(reader.top / "export")
        for schema, table in [("sales", "orders"), ("hr", "people")]:
            export.task(schema, table, units=1, chunks=1)
        for name, path in export.files().items():
            reader.bucket.put(f"export/{name}", path.read_bytes())
    if ".now" in text:
        wait_until(lambda: time.time() % 3600 < 3590, "the next hour")
    if "/mnt/lake" in text and not re.search("^hourfs mount .* /mnt/lake", text, re.M):
        reader.type("hourfs mount s3://lake /mnt/lake")
    if text.startswith("ls "):
        reader.type("cp orders.csv /mnt/lake/")


def runnable(example):
    return [step for step in example.commands if step[0] not in CANNOT_RUN]


@pytest.mark.parametrize("example", filter(runnable, EXAMPLES), ids=lambda example: example.name)
def test_an_example_does_what_it_says(example, request, tmp_path, env, bucket, partner):
    text = "\n".join(command for command, _ in runnable(example))
    database = request.getfixturevalue("postgres").database() if "postgresql:" in text else None
    reader = Reader(tmp_path / "reader", env, bucket, partner, database)
    request.addfinalizer(reader.leave)
    set_scene(reader, text)
    for command, shown in runnable(example):
        assert runner_of(command), f"give it a runner, or a reason in CANNOT_RUN: {command}"
        out = runner_of(command)(reader, command)
        if out is not None and shown is not None:
            assert re.sub(r"\d", "0", out) == re.sub(r"\d", "0", reader.localize(shown))


def test_what_cannot_run_is_still_an_example_and_has_real_options(tmp_path):
    assert set(CANNOT_RUN) <= COMMANDS
    env = clean_environment(tmp_path, AWS_ENDPOINT_URL="http://127.0.0.1:1")
    for command in CANNOT_RUN:
        words = shlex.split(command)
        if words[0] == "hourfs":
            arguments = words[1:]
        elif "hourfs" in words:
            listed = value_of("-o", command) or words[3]
            own = [name for name in listed.split(",") if name != "_netdev"]
            arguments = ["mount", "-o", ",".join(own)]
        else:
            continue
        result = hourfs(*arguments, "--help", env=env)
        assert result.returncode == 0, result.stderr


def test_the_examples_of_help_are_among_those_that_run(tmp_path):
    env = clean_environment(tmp_path)
    overview = hourfs("--help", env=env).stdout
    names = re.findall(r"^  (\w+) ", overview, re.M)
    texts = [overview, *(hourfs(name, "--help", env=env).stdout for name in names)]
    shown = {re.search("^Example: (.*)", text, re.M)[1] for text in texts}
    assert names and shown <= COMMANDS - set(CANNOT_RUN)
