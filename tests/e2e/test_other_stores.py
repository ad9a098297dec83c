"""Stores that lack some of what S3 has: Garage, SeaweedFS, and mocks of those that refuse it."""

import subprocess

import pytest
from rig.common import MIB, Built, clean_environment, random_bytes
from rig.other_stores import Garage, SeaweedFs
from rig.proxy import Proxy, Reply, flipped, refusal

NO_CONDITIONS = "no conditional writes"


@pytest.fixture(scope="session", params=[Garage, SeaweedFs])
def store(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.fixture
def there(store, mount, tmp_path):
    """Mounts a new bucket of that store through a proxy."""
    bucket, proxy = store.bucket(), Proxy(store.port)
    env = clean_environment(tmp_path, **store.credentials)

    def make(*options):
        return mount(*options, source=bucket.url, endpoint=proxy.url, env=env)

    make.bucket, make.proxy, make.env = bucket, proxy, env
    yield make
    proxy.stop()


def test_the_store_contract(store, there):
    program = [Built("tests/store_contract")]
    cases = subprocess.check_output([*program, "-l"], text=True).splitlines()
    cases = [case for case in cases if case.startswith("/") and not case.startswith("/folders/")]
    failed = {}
    for number, case in enumerate(cases):
        command = [*program, "-p", case, f"{there.bucket.url}/{number}", "--endpoint", store.url]
        result = subprocess.run(command, env=there.env, capture_output=True, text=True)
        if result.returncode != 0:
            failed[case] = result.stderr
    assert cases and failed == {}


def test_files_land_once_and_read_back(store, there, sh, work, clock):
    files = {"a b+c.csv": b"small", "large.bin": random_bytes(30 * MIB)}
    for name, content in files.items():
        (work / name).write_bytes(content)
    first = there()
    sh("rsync -a ./ $M/in/; cp large.bin $M/copy.bin")
    first.unmount()
    there()
    sh("rsync -a ./ $M/in/; cmp large.bin $M/in/large.bin")
    landed = {f"in/{clock.partition()}{name}": content for name, content in files.items()}
    assert there.bucket.contents() == {**landed, clock.partition() + "copy.bin": files["large.bin"]}
    assert first.log.count(NO_CONDITIONS) == isinstance(store, Garage)


@pytest.mark.parametrize("kind, size", [("PUT", 1000), ("PART", 20 * MIB)])
def test_a_byte_flipped_on_the_way_is_caught(there, kind, size):
    m, content = there("--partition=none"), random_bytes(size)

    def flip(request):
        request.body = flipped(request.body)

    there.proxy.on(kind, flip, times=1)
    (m / "f").write_bytes(content)
    assert there.bucket.get("f") == content


def test_a_key_that_another_has_taken_meanwhile_is_not_overwritten(there):
    m = there("--partition=none")
    for name in "ab":
        with pytest.raises(FileExistsError), open(m / name, "w") as file:
            there.bucket.put(name, b"theirs")
            file.write("ours")
        (m / f"{name}2").write_text("x")
    assert there.bucket.get("a") == there.bucket.get("b") == b"theirs"


@pytest.mark.parametrize(
    "start, reply, said",
    [
        ("x-amz-checksum-", refusal(501, "NotImplemented"), "MD5"),
        (
            "x-amz-checksum-",
            Reply(400, b"<Error><Code>InvalidArgument</Code>checksum</Error>"),
            "MD5",
        ),
        ("if-none-match", refusal(501, "NotImplemented"), NO_CONDITIONS),
    ],
)
def test_a_header_that_is_refused_is_left_out(plain, bucket, proxy, start, reply, said):
    def another_store(request):
        if any(name.startswith(start) for name in request.headers):
            return reply
        assert request.kind not in ("PUT", "PART") or "content-md5" in request.headers
        answer = proxy.forward(request)
        answer.headers["server"] = "Another"
        return answer

    proxy.rule = another_store
    m, files = plain(), {"large": random_bytes(20 * MIB), "small": b"x"}
    for name, content in files.items():
        (m / name).write_bytes(content)
    assert bucket.contents() == files and m.log.count(said) == 1
