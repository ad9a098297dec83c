"""Listings that are large, deep or oddly served. A mock stands in where MinIO cannot."""

import hashlib
import os
import random
import time

import pytest
from rig.common import MIB, peak_memory, wait_until
from rig.listing_mock import ListingMock, page

KEY_SHAPES = {
    "numbered": lambda n: f"file-{n:06}.csv",
    "unpadded": lambda n: f"{n}",
    "hashed": lambda n: hashlib.md5(b"%d" % n).hexdigest(),
    "foreign": lambda n: f"größe {n % 7}+{chr(0x4E00 + n % 500)}{n}",
    "mixed": lambda n: f"{n:05}/x" if n % 3 else f"{n:05}",
}


def landings(hours, each):
    return [
        f"o/year=2026/month={1 + h // 480:02}/day={1 + h // 24 % 20:02}/hour={h % 24:02}/f{h}-{n}"
        for h in range(hours)
        for n in range(each)
    ]


def serve_in_turn(proxy, prefix, pages):
    def rule(request):
        if request.query["prefix"] != prefix:
            return page(folders=[prefix])
        return pages[int(request.query.get("continuation-token", 0))]

    proxy.on("LIST", rule)


def test_a_real_listing_of_several_pages(mount, minio, sh):
    bucket = minio.bucket()
    bucket.put_many(f"d/{number:04}" for number in range(5200))
    m = mount(source=bucket.url)
    assert sh("cat $M/d/5199; test ! -e $M/d/5200") == "x"
    assert os.listdir(m / "d") == [f"{number:04}" for number in range(5200)]


@pytest.mark.parametrize("shape", KEY_SHAPES)
def test_a_large_folder_is_listed_in_parallel_and_whole(mount, proxy, shape):
    keys = [KEY_SHAPES[shape](number) for number in range(40_000)]
    m = mount()
    proxy.rule = ListingMock(keys)
    assert sorted(os.listdir(m)) == sorted(key.split("/")[0] for key in keys)
    assert sum("start-after" in request.query for request in proxy.requests) >= 3
    assert proxy.count("LIST") <= 3 * 40


def test_one_name_in_a_huge_folder_does_not_list_it_all(plain, proxy):
    m = plain()
    proxy.rule = ListingMock([*(f"f{number:06}" for number in range(50_000)), "z/inner"])
    assert os.path.isfile(m / "f049999") and os.path.isdir(m / "z")
    assert not os.path.exists(m / "missing")
    assert len(proxy.requests) <= 8


@pytest.mark.parametrize("walk", ["find $M -type f", "du -a $M | grep /f", "ls -R $M | grep ^f"])
def test_r1_a_walk_uses_flat_listings(mount, proxy, sh, walk):
    mount()
    proxy.rule = ListingMock(landings(2000, 3))
    assert len(sh(walk).splitlines()) == 6000
    assert proxy.count("LIST") < 40


def test_r1_a_walk_is_listed_ahead_but_browsing_is_not(plain, proxy):
    def flat_listings():
        return sum("delimiter" not in request.query for request in proxy.seen("LIST"))

    m = plain("--cache-ttl=60s")
    proxy.rule = ListingMock(f"d/{number:04}/{n}" for number in range(900) for n in range(10))
    folders = sorted((m / "d").iterdir())
    for folder in folders[:5]:
        assert len(os.listdir(folder)) == 10
    time.sleep(0.3)
    assert flat_listings() == 1
    for folder in folders[5:50]:
        assert len(os.listdir(folder)) == 10
    wait_until(lambda: flat_listings() == 1 + 4, "the pages that the walk has not come to yet")


def test_r1_a_walk_that_turns_back_does_not_list_everything_again(plain, proxy):
    m = plain("--cache-ttl=60s")
    proxy.rule = ListingMock(f"d/{number:04}/{n}" for number in range(3000) for n in range(10))
    folders = sorted((m / "d").iterdir())
    for number in (100, 300, 800):
        assert len(os.listdir(folders[number])) == 10
    proxy.forget()
    assert len(os.listdir(folders[0])) == 10
    assert proxy.count("LIST") <= 2


def test_r1_a_walk_of_a_real_bucket_finds_everything(mount, minio, sh):
    bucket, keys = minio.bucket(), [*landings(600, 3), "o-x/y", "o.z", "p/q/r/s"]
    bucket.put_many(keys)
    bucket.put("p/empty/")
    mount(source=bucket.url)
    found = sh("find $M -type f -printf '%P\\n' -o -empty -printf '%P/\\n'").split()
    assert sorted(found) == sorted([*keys, "p/empty/"])


def test_empty_truncated_pages_are_followed(plain, proxy, sh):
    keys = [f"d/{number:04}" for number in range(2500)]
    m = plain()
    full = [page(keys[:1000], token=3), page(keys[1000:2000], token=4), page(keys[2000:])]
    serve_in_turn(proxy, "d/", [page(token=1), page(token=2), *full])
    assert "not empty" in sh.fails("rmdir $M/d")
    assert os.listdir(m / "d") == [key[2:] for key in keys]


@pytest.mark.parametrize("last", [page(["d/b"], truncated=True), page(["d/b"], token=1)])
def test_a_missing_or_repeating_token_is_an_error(plain, proxy, sh, last):
    plain()
    serve_in_turn(proxy, "d/", [page(["d/a"], token=1), last])
    assert "Input/output error" in sh.fails("ls $M/d")


@pytest.mark.parametrize("seed", range(4))
def test_no_order_is_assumed(plain, proxy, seed):
    chunks = [([f"d/{n}-{i}" for i in range(5)], [f"d/{n}/"]) for n in range(2012, 2019)]
    chunks += [([], ["d/2019-0001/"]), ([], ["d/2019/"]), ([], ["d/2019/"])]
    random.Random(seed).shuffle(chunks)
    m = plain()
    tokens = [*range(1, len(chunks)), None]
    serve_in_turn(proxy, "d/", [page(*chunk, token) for chunk, token in zip(chunks, tokens)])
    names = {key[2:].rstrip("/") for files, folders in chunks for key in files + folders}
    assert sorted(os.listdir(m / "d")) == sorted(names)


def test_t4_lookback_keeps_the_newest_and_warns(mount, proxy):
    m = mount("--lookback=2000")
    proxy.rule = ListingMock(landings(1000, 5))
    assert os.path.exists(m / "o/f999-0") and os.path.exists(m / "o/f600-0")
    assert not os.path.exists(m / "o/f590-0")
    assert "--lookback" in m.log


@pytest.mark.memory
def test_t4_the_index_takes_under_200_bytes_a_key(mount, proxy):
    m = mount()
    proxy.rule = ListingMock(landings(3000, 100))
    before = peak_memory(m.pid)
    assert os.path.exists(m / "o/f0-0")
    assert peak_memory(m.pid) - before < 300_000 * 200 < 64 * MIB


@pytest.mark.memory
def test_inodes_that_the_kernel_keeps_cost_no_lasting_memory(mount, proxy, sh):
    m = mount("--cache-ttl=1h")
    proxy.rule = ListingMock([f"{folder}/{n:05}" for folder in "abcd" for n in range(20_000)])
    sh("ls -R $M > /dev/null")
    with open(m / "a/00000") as held:
        peaks = []
        for folder in "abcd":
            sh(f"ls -l $M/{folder} > /dev/null; sleep 2.1")
            peaks.append(peak_memory(m.pid))
        assert held.read() == (m / "a/00001").read_text() == "x"
    assert peaks[-1] - peaks[0] < 8 * MIB
