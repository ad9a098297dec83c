"""What libfuse's documentation asks of a filesystem, where no promise of ours covers it."""

import ctypes
import errno
import os
import struct

import pytest
from rig.common import MIB, random_bytes

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, RENAME_NOREPLACE = -100, 1


def test_the_max_read_option(plain, bucket):
    content = random_bytes(MIB)
    bucket.put("f", content)
    assert (plain("-o", "max_read=65536") / "f").read_bytes() == content


def listed_inodes(folder):
    """Python's own listings leave out . and .."""
    descriptor, entries = os.open(folder, os.O_RDONLY), ctypes.create_string_buffer(4096)
    length, at, found = LIBC.getdents64(descriptor, entries, len(entries)), 0, {}
    os.close(descriptor)
    while at < length:
        inode, _, size = struct.unpack_from("QqH", entries, at)
        found[entries.raw[at + 19 : at + size].split(b"\0")[0].decode()] = inode
        at += size
    return found


def test_a_listing_has_the_inodes_that_stat_gives(plain, bucket):
    bucket.put("a/b/f", b""), bucket.put("a/g", b"")
    folder = plain() / "a"
    inodes = {name: os.stat(f"{folder}/{name}").st_ino for name in (".", "..", "b", "g")}
    # readdir(3) takes an entry with the inode 0 for a deleted one.
    assert listed_inodes(folder) == inodes and 0 not in inodes.values()


def create_exclusively(mount):
    (mount / "new").open("x").close()


def rename_without_replacing(mount):
    old, new = bytes(mount / "old"), bytes(mount / "new")
    if LIBC.renameat2(AT_FDCWD, old, AT_FDCWD, new, RENAME_NOREPLACE):
        raise OSError(ctypes.get_errno(), "renameat2")


@pytest.mark.parametrize(
    "action, lookups", [(create_exclusively, 1), (rename_without_replacing, 2)]
)
def test_a_name_that_is_taken_after_its_lookup(action, lookups, plain, bucket, proxy):
    bucket.put("old", b"ours")
    mount = plain("--cache-ttl=0")

    def take_the_name(request):
        reply = proxy.forward(request)
        if proxy.count("LIST") == lookups:
            bucket.put("new", b"theirs")
        return reply

    proxy.on("LIST", take_the_name)
    with pytest.raises(OSError) as caught:
        action(mount)
    assert caught.value.errno == errno.EEXIST and (mount / "new").read_bytes() == b"theirs"
