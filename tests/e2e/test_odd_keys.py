"""Promise T8: any key."""

import errno
import os

import pytest
from rig.listing_mock import ListingMock

NAMES = ["a b", "a+b", "a%20b", "50%", "a#b", "a?b", "a*b", "a~", "a&b=c", "é", "e\u0301", "'\"<>"]
NAMES += ["cr\r", "line\nfeed", "\x01", " edge ", "A B", "=?UTF-8?B?YQ==?=", "...", "a;b", "a\\b"]


def test_t8_files_keep_their_names(either, bucket):
    m = either()
    for name in NAMES:
        (m / name).write_bytes(name.encode())
    assert bucket.contents() == {either.at + name: name.encode() for name in NAMES}
    m = either("--allow-delete")
    assert sorted(os.listdir(m / either.at)) == sorted(NAMES)
    for name in NAMES:
        assert (m / name).read_bytes() == name.encode()
        os.rename(m / name, m / f"moved {name}")
    assert bucket.contents() == {f"{either.at}moved {name}": name.encode() for name in NAMES}
    for name in NAMES:
        os.unlink(m / f"moved {name}")
    assert bucket.contents() == {}


def test_t8_folders_keep_their_names(either, bucket):
    m = either()
    for name in NAMES:
        (m / name).mkdir()
        (m / name / "f").write_bytes(name.encode())
    assert bucket.contents() == {f"{name}/{either.at}f": name.encode() for name in NAMES}
    m = either("--allow-delete")
    assert sorted(os.listdir(m)) == sorted(NAMES)
    for name in NAMES:
        os.unlink(m / name / "f")
        (m / name).rmdir()
    m.unmount()
    assert bucket.keys() == []


def test_t8_odd_names_survive_multipart_copying_and_numbering(mount, bucket, clock):
    m, name = mount("--multipart-threshold=1"), "a b+%&=é?#\n.csv"
    for text in ("one", "two"):
        (m / name).write_text(text)
    os.rename(m / name, m / f"x{name}")
    assert (mount() / f"x{name}").read_text() == "two"
    assert bucket.keys() == [clock.partition() + name, f"{clock.partition()}x{name}"]


def test_t8_keys_that_cannot_be_paths_are_hidden_with_a_warning(plain, proxy, sh):
    odd = ["d//x", "d/./x", "d/../x", "d/" + "n" * 300, "d/nul\0", "d/both", "/rooted"]
    m = plain()
    mock = ListingMock([*odd, "d/x", "d/both/inner", "x"])
    proxy.rule = mock
    assert sorted(sh("find $M -type f -printf '%P\\n'").split()) == ["d/both/inner", "d/x", "x"]
    assert not os.path.exists(m / "d/nul")
    sh("rm $M/d/x")
    assert [request.key for request in proxy.seen("DELETE")] == ["d/x"]
    assert all(text in m.log for text in ("d//", "d/./", "d/../", "n" * 300, "d/nul", "d/both"))


def test_t8_a_key_may_have_1024_bytes_and_no_more(either, bucket, proxy):
    m = either(source=f"{bucket.url}/prefix")
    folder = m.path.joinpath(*["d" * 199] * 4)
    folder.mkdir(parents=True)
    room = 1024 - len("prefix/") - 800 - len(either.at)
    with pytest.raises(OSError) as refusal:
        open(folder / ("n" * (room + 1)), "w")
    assert refusal.value.errno == errno.ENAMETOOLONG
    (folder / ("n" * room)).write_text("x")
    assert [len(key) for key in bucket.keys()] == [1024]


def test_t8_a_name_that_is_not_utf8_is_refused_at_create(either, bucket):
    m = either()
    with pytest.raises(OSError) as refusal:
        open(os.fsencode(m) + b"/caf\xe9", "w")
    assert refusal.value.errno == errno.EILSEQ
    assert bucket.keys() == [] and "UTF-8" in m.log
