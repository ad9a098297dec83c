"""Random file operations on a mount, beside a simple model of what the manual promises."""

import os
import random

import pytest
from rig.common import KIB, MIB

FOLDERS = ["", "d/"]
NAMES = ["a.csv", "b", ".c"]
STEPS = 120


class PlainModel:
    """`objects` is the bucket. A path stands for the object of the same key."""

    def __init__(self):
        self.objects, self.hour = {}, None

    def key_of(self, path):
        return path if path in self.objects else None

    def read(self, path):
        return self.objects.get(self.key_of(path))

    def write(self, path, data, hour=None):
        self.objects[path] = data

    def append(self, path, data):
        self.write(path, (self.read(path) or b"") + data)

    def remove(self, path):
        del self.objects[self.key_of(path)]

    def rename(self, old, new):
        key = self.key_of(old)
        self.write(new, self.objects.pop(key), hour=key[key.find("year=") : key.rfind("/") + 1])


class LandingModel(PlainModel):
    def variants(self, path, hour):
        """The keys that a name can have in one hour, oldest first."""
        folder, slash, name = path.rpartition("/")
        stem = name[0] + name[1:].partition(".")[0]
        for number in range(1, STEPS + 2):
            suffix = f"~{number}" if number > 1 else ""
            yield f"{folder}{slash}{hour}{stem}{suffix}{name[len(stem):]}"

    def newest(self, path, hours):
        keys = [key for hour in sorted(hours) for key in self.variants(path, hour)]
        return next((key for key in reversed(keys) if key in self.objects), None)

    def key_of(self, path):
        return self.newest(path, {k[k.find("year=") : k.rfind("/") + 1] for k in self.objects})

    def write(self, path, data, hour=None):
        hour = hour or self.hour
        newest, keys = self.newest(path, [hour]), list(self.variants(path, hour))
        if self.objects.get(newest) != data:
            self.objects[keys[keys.index(newest) + 1 if newest else 0]] = data

    def append(self, path, data):
        newest = self.newest(path, [self.hour])
        if newest:
            self.objects[newest] += data
        else:
            self.write(path, data)


def some_bytes(chance):
    size = chance.choice(
        [1, 1, 100, 5000, 300 * KIB, 300 * KIB, 11 * MIB if chance.random() < 0.4 else 7]
    )
    return bytes([chance.randrange(2)]) * size if size == 1 else chance.randbytes(size)


def edit(chance, file, data):
    """Changes an open file at random, and gives what it should hold."""
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 2000)
        patch = some_bytes(chance) if chance.random() < 0.7 or at == len(data) else None
        data += bytes(max(0, at - len(data)))
        if patch:
            os.pwrite(file.fileno(), patch, at)
            data[at : at + len(patch)] = patch
        else:
            file.truncate(at)
            del data[at:]
        at = chance.randrange(len(data) + 1)
        assert os.pread(file.fileno(), 9000, at) == data[at : at + 9000]
    return bytes(data)


def step(chance, model, m):
    path, other = (chance.choice(FOLDERS) + chance.choice(NAMES) for _ in range(2))
    before = model.read(path)
    action = chance.choice(["write", "write", "append", "edit", "rename", "remove"])
    if action == "append":
        data = some_bytes(chance)
        with open(m / path, "ab") as file:
            file.write(data)
        model.append(path, data)
    elif action == "write" or before is None:
        data = before if before and chance.random() < 0.2 else some_bytes(chance)
        (m / path).write_bytes(data)
        # Write-behind finds out only later that the bytes had landed; a listing waits for that.
        if data == before or len(data) == 1:
            os.listdir((m / path).parent)
        model.write(path, data)
    elif action == "edit":
        with open(m / path, "r+b", buffering=0) as file:
            model.write(path, edit(chance, file, before))
    elif action == "remove":
        os.unlink(m / path)
        model.remove(path)
    elif other != path:
        os.rename(m / path, m / other)
        model.rename(path, other)
    for name in (path, other):
        expected = model.read(name)
        assert (m / name).exists() == (expected is not None), (action, path, other)
        if expected is not None and chance.random() < 0.7:
            assert os.path.getsize(m / name) == len(expected), (action, path, other)
            assert (m / name).read_bytes() == expected, (action, path, other)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HOURFS_MODEL_SEEDS", 2))))
@pytest.mark.parametrize("behind", [False, True], ids=["write-through", "write-behind"])
def test_the_mount_follows_the_model(either, minio, clock, work, seed, behind):
    chance, bucket = random.Random(seed), minio.bucket()
    model = LandingModel() if either.at else PlainModel()
    options = ["--allow-delete", "--part-size=5M", "--memory=32M"]
    options += ["--write-behind", work / "journal"] if behind else []
    for hour in (0, 0, 1):
        m = either(*options, source=bucket.url, endpoint=minio.url, hours_later=hour)
        model.hour = clock.partition(hour)
        os.makedirs(m / "d", exist_ok=True)
        for _ in range(STEPS // 3):
            step(chance, model, m)
        listed = {os.path.join(top, name) for top, _, names in os.walk(m) for name in names}
        assert listed == {f"{m}/{key}" for key in model.objects}
        m.unmount()
        assert bucket.contents() == model.objects
