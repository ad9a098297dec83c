"""Writers and readers at once, under random faults and kills. HOURFS_CHAOS_FAULTS makes it longer,
and HOURFS_CHAOS_SEED another."""

import collections
import hashlib
import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import DEVNULL

import pytest
from rig.common import KIB, MIB, random_bytes, wait_until
from rig.faults import Faults
from rig.key_services import KeyServices
from rig.mount import Mount
from rig.users import Shell
from rig.watch import FILE, parse

FAULTS = int(os.environ.get("HOURFS_CHAOS_FAULTS", 400))
SEED = int(os.environ.get("HOURFS_CHAOS_SEED", 1))
WRITERS = {
    "cp": "cp {name} $M/{folder}/",
    "mv": "mv {name} $M/{folder}/",
    "rsync": "rsync -a --remove-source-files {name} $M/{folder}/",
}


def digest(content):
    return hashlib.sha256(content).digest()


def name_of(key):
    """A killed writer's empty upload may have taken the plain name for that hour."""
    return re.sub(r"~\d+", "", key.rpartition("/")[2])


def is_open(bucket, key, upload):
    """MinIO goes on listing an upload that was aborted while a part was arriving."""
    try:
        return bucket.client.list_parts(Bucket=bucket.name, Key=key, UploadId=upload)
    except bucket.client.exceptions.NoSuchUpload:
        return False


class Chaos:
    def __init__(self, ingest, watch, work, env, mount_options):
        self.ingest, self.work, self.env, self.mount_options = ingest, work, env, mount_options
        self.watch, self.sink, self.rows = watch, work.parent / "records", set()
        self.made, self.acknowledged, self.readable = {}, set(), []
        self.count, self.over, self.mounts = collections.Counter(), threading.Event(), []
        self.remount()

    def try_mount(self, path):
        """A mount does not wait for a store that is down."""
        try:
            return Mount(self.ingest.bucket.url, path, self.mount_options, self.env)
        except AssertionError as error:
            assert "cannot list" in str(error)

    def remount(self):
        """Never at a place that was used before, where a write would reach the bare folder."""
        path = self.work.parent / f"chaos{len(self.mounts)}"
        made = wait_until(lambda: self.try_mount(path), "a mount")
        made.root = os.open(path, os.O_RDONLY)
        self.mounts.append(made)

    def shell(self):
        return Shell(self.work, {**self.env, "M": f"/proc/{os.getpid()}/fd/{self.mounts[-1].root}"})

    def new_file(self, name, chance):
        large = chance.random() < 0.06
        size = chance.randint(6 * MIB, 18 * MIB) if large else chance.randint(1, 200 * KIB)
        content = random_bytes(size, chance.random())
        self.made[name] = digest(content)
        return content

    def new_table(self, name, chance):
        width = 20_000 if chance.random() < 0.05 else 20
        rows = [(name, chance.randbytes(width).hex()) for _ in range(chance.randint(1, 60))]
        self.rows.update(rows)
        content = "".join(f"{a},{b}\n" for a, b in [("name", "data"), *rows]).encode()
        self.made[name] = digest(content)
        return content

    def write(self, tool):
        chance = random.Random(f"{SEED}{tool}")
        for number in range(10**9):
            if self.over.is_set():
                return
            name, folder = f"{tool}-{number}", f"{tool}{number // 50}"
            (self.work / name).write_bytes(self.new_file(name, chance))
            command = f"mkdir -p $M/{folder}; " + WRITERS[tool].format(name=name, folder=folder)
            done = self.shell().run(command).returncode == 0
            self.count[f"{tool} {'done' if done else 'failed'}"] += 1
            if done or not (self.work / name).exists():
                self.acknowledged.add(name)
                self.readable.append(f"{folder}/{name}")
            (self.work / name).unlink(missing_ok=True)
            time.sleep(0 if done else 0.1)

    def read(self):
        chance = random.Random(SEED)
        while not self.over.wait(0.02):
            if not self.readable:
                continue
            path = chance.choice(self.readable)
            try:
                with open(f"{self.shell().env['M']}/{path}", "rb") as file:
                    assert digest(file.read()) == self.made[path.partition("/")[2]], path
                self.count["reads"] += 1
            except OSError as error:
                assert not isinstance(error, FileNotFoundError), path

    def drop_and_ingest(self):
        chance, line = random.Random(-SEED), self.ingest.partner.line
        for round in range(10**9):
            if self.over.is_set():
                return
            for name in (f"ingest-{round}-{number}" for number in range(8)):
                self.ingest.partner.put(name, self.new_file(name, chance))
                self.acknowledged.add(name)
            self.ingest.partner.put(name := f"ingest-{round}.csv", self.new_table(name, chance))
            self.acknowledged.add(name)
            run = self.ingest.start(hours_later=round % 24)
            time.sleep(chance.uniform(0.05, 0.6))
            harm = chance.choice(["ingest kills", "SFTP cuts", "ingest runs"])
            {"ingest kills": run.kill, "SFTP cuts": line.cut}.get(harm, int)()
            self.count[harm] += 1
            run.communicate(timeout=150)
            # The next run is an hour later, and no request is under way for that long.
            time.sleep(0.5)

    def watch_options(self):
        return "--match", "csv", "--sink", f"file:{self.sink}"

    def watch_tables(self):
        chance = random.Random(SEED)
        while not self.over.is_set():
            run = self.watch.start("--interval=100ms", *self.watch_options(), stderr=DEVNULL)
            self.over.wait(chance.uniform(0.1, 2))
            run.kill()
            run.communicate()
            self.count["watch kills"] += 1

    def kill_daemons(self, faults):
        chance = random.Random(SEED)
        while not self.over.wait(chance.uniform(1, 4)) and faults.count.total() < FAULTS:
            assert not self.mounts[-1].has_ended(), self.mounts[-1].log
            self.mounts[-1].kill()
            self.count["daemon kills"] += 1
            self.remount()


@pytest.fixture
def env(env, minio):
    """Keys that are new each time they are asked for, so that an expired token can be cured."""
    services = KeyServices()
    services.issue = lambda name: minio.temporary_credentials().values()
    kept = {name: value for name, value in env.items() if name not in minio.credentials}
    yield {**kept, "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{services.url}/container"}
    services.stop()


@pytest.mark.timeout(120 + FAULTS // 10)
def test_chaos(ingest, watch, partner, bucket, proxy, work, env, clock):
    watch.source = ingest.destination = f"{bucket.url}/ingested"
    options = ["--endpoint", proxy.url, "--timezone", clock.zone(), "--part-size=5M"]
    chaos, faults = Chaos(ingest, watch, work, env, options), Faults(proxy, SEED, share=0.25)
    proxy.rule = faults
    try:
        with ThreadPoolExecutor(8) as pool:
            jobs = [pool.submit(chaos.write, tool) for tool in WRITERS]
            jobs += map(pool.submit, [chaos.read, chaos.drop_and_ingest, chaos.watch_tables])
            for job in [*jobs, killer := pool.submit(chaos.kill_daemons, faults)]:
                job.add_done_callback(lambda job: chaos.over.set())
            try:
                chaos.over.wait()
            finally:
                chaos.over.set()
        for job in [*jobs, killer]:
            job.result()
        proxy.rule = None
        chaos.mounts[-1].kill()
        chaos.remount()
        ingest(hours_later=23)
        watch(*chaos.watch_options())
        os.close(chaos.mounts[-1].root)
        chaos.mounts[-1].unmount()
    finally:
        for made in chaos.mounts:
            if made is not chaos.mounts[-1]:
                os.close(made.root)
            made.close()

    keys = [key for key in bucket.versions() if "_hourfs/" not in key]
    names = collections.Counter(map(name_of, keys))
    assert [key for key in keys if names[name_of(key)] > 1 or name_of(key) not in chaos.made] == []
    assert chaos.acknowledged - set(names) == set()
    assert [key for key in keys if digest(bucket.get(key)) != chaos.made[name_of(key)]] == []
    ingested = {f"processed/{name}" for name in chaos.made if name.startswith("ingest")}
    assert set(partner.contents()) == ingested
    records = parse(chaos.sink.read_text())
    assert {(record["name"], record["data"]) for record in records} == chaos.rows
    assert all(name_of(record[FILE]) == record["name"] for record in records)
    chaos.count.update(rows=len(chaos.rows), records=len(records))
    used = {(part.key, part.query["uploadId"]) for part in proxy.seen("PART")}
    left = {(key, one["UploadId"]) for key, _ in used for one in bucket.uploads(key)}
    assert used and [upload for upload in left & used if is_open(bucket, *upload)] == []
    chaos.count["aborted but listed"] = len(left & used)
    print(f"{len(keys)} files; {dict(chaos.count)}; {faults.count.total()}: {dict(faults.count)}")
