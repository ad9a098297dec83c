"""Promises T1 to T3 and T7 to T9: where files land, and what the tree shows."""

import errno
import os
import time

import pytest
from rig.common import MIB, random_bytes, wait_until
from rig.listing_mock import page
from rig.proxy import refusal


def url_of(path):
    return os.getxattr(path, "user.hourfs.url").decode()


def test_t1_each_folder_gets_its_own_partitions(mount, bucket, clock, sh):
    mount()
    sh("echo a > orders.csv; cp orders.csv $M/; mkdir -p $M/eu/shop; cp orders.csv $M/eu/shop/")
    now = clock.partition()
    assert bucket.contents() == {f"{now}orders.csv": b"a\n", f"eu/shop/{now}orders.csv": b"a\n"}


def test_t1_the_default_is_utc(mount, bucket, env, sh):
    mount(hours_later=None, env={**env, "TZ": "Asia/Tokyo"})
    hours = sh("for _ in 1 2; do date -u +year=%Y/month=%m/day=%d/hour=%H/f; : >> $M/f; done")
    assert bucket.keys()[0] in hours.split()


@pytest.mark.parametrize("size", [10, 20 * MIB])
def test_t1_a_file_lands_in_the_hour_of_its_opening(mount, bucket, clock, size):
    clock.end_hour_in(5)
    m, first, data = mount(), clock.partition(), random_bytes(size)
    with open(m / "slow", "wb") as file:
        clock.wait_for_next_hour()
        file.write(data)
    (m / "next").write_bytes(b"x")
    assert first != clock.partition()
    assert bucket.contents() == {f"{first}slow": data, f"{clock.partition()}next": b"x"}


@pytest.mark.parametrize("template", ["dt=%F", "%Y/%m/%d", "raw/%Y%m%d-%H"])
def test_t1_template_and_prefix(mount, bucket, clock, template):
    options = ["--partition", template]
    (mount(*options, source=f"{bucket.url}/some/prefix") / "f").write_text("x")
    folder = time.strftime(template, time.gmtime(time.time() + clock.offset))
    assert bucket.keys() == [f"some/prefix/{folder}/f"]
    assert (mount(*options, source=f"{bucket.url}/some/prefix/") / "f").read_text() == "x"


def test_t2_paths_inside_a_partition_are_stored_as_written(mount, bucket, sh):
    keys = [
        "o/year=2020/_SUCCESS",
        "o/year=2020/month=02/day=03/hour=04/f",
        "o/year=2020/month=02/day=03/hour=04/region=eu/f",
    ]
    mount()
    for key in keys:
        sh(f"mkdir -p $M/{os.path.dirname(key)}; echo x > $M/{key}")
    assert bucket.keys() == keys


def test_t2_a_mount_inside_a_partition_adds_none(mount, bucket):
    (mount(source=f"{bucket.url}/year=2020/month=02") / "f").write_text("x")
    assert bucket.keys() == ["year=2020/month=02/f"]


def test_t2_an_object_at_that_very_key_is_overwritten(mount, bucket, sh):
    bucket.put("conf/app.json", b"old and long")
    mount()
    assert sh("echo new > $M/conf/app.json; cat $M/conf/app.json") == "new\n"
    assert bucket.contents() == {"conf/app.json": b"new\n"}


def test_t3_listings_show_each_true_key_once(mount, bucket, sh):
    bucket.put("plain", b"1234")
    mount()
    sh("mkdir $M/d; echo a > $M/a; echo bb > $M/a; echo b > $M/d/b; ls $M/.now/ $M/.here/")
    assert sorted(sh("find $M ! -type d -printf '%P\\n'").split()) == bucket.keys()
    assert sh("du -sb $M").split()[0] == "11"
    assert sorted(sh("cp -r $M copy; find copy ! -type d -printf '%P\\n'").split()) == bucket.keys()


def test_t7_now_links_to_this_hour(mount, bucket, clock, sh):
    m, now = mount(), clock.partition()
    assert os.readlink(m / ".now") + "/" == now
    assert sh("ls $M/.now/; ls -A $M") == ""
    assert sh("echo a > $M/a; echo b > $M/.now/b; ls $M/.now/; cat $M/b") == "a\nb\nb\n"
    assert sh("cd $M/.now/; ls .now/") == "a\nb\n"
    assert bucket.keys() == [f"{now}a", f"{now}b"]


def test_t7_here_stores_with_no_partition(mount, bucket, sh):
    mount()
    sh("mkdir -p $M/d tree/sub; echo s > $M/d/.here/schema; echo t > tree/sub/t")
    assert sh("cp -r tree $M/.here/; cat $M/d/schema; ls -A $M/d") == "s\nschema\n"
    assert bucket.keys() == ["d/schema", "tree/sub/t"]


def test_t7_by_hour_arranges_a_plain_bucket(mount, bucket, clock, sh):
    for key in ("d/a", "d/a.txt", "d/sub/b", "other"):
        bucket.put(key, key.encode())
    m, now = mount(), clock.partition()
    found = sh("cd $M/d/.by-hour; find . -type f -printf '%P\\n'").split()
    assert found == [f"{now}a", f"{now}a.txt", f"{now}sub/b"]
    assert (m / f"d/.by-hour/{now}sub/b").read_text() == "d/sub/b"
    assert url_of(m / f"d/.by-hour/{now}a") == f"{bucket.url}/d/a"
    for change in ("echo x > {}a", "echo x > {}new", "rm {}a", "mkdir {}e", "touch {}a"):
        assert "Read-only" in sh.fails(change.format(f"$M/d/.by-hour/{now}"))


def test_t7_the_url_attribute_names_the_real_key(mount, bucket, clock, sh):
    m = mount(source=f"{bucket.url}/p")
    sh("mkdir $M/d; echo x > $M/d/f")
    assert url_of(m) == f"{bucket.url}/p/"
    assert url_of(m / "d") == f"{bucket.url}/p/d/"
    assert url_of(m / "d/f") == f"{bucket.url}/p/d/{clock.partition()}f"
    assert os.listxattr(m / "d/f") == []


def test_t7_a_real_key_wins_over_a_helper(mount, bucket, sh):
    bucket.put(".here", b"mine")
    mount()
    assert sh("cat $M/.here") == "mine"
    assert "not permitted" in sh.fails("rm $M/.now")


def test_t9_mkdir_chmod_and_chown_make_no_request(mount, bucket, proxy, sh):
    bucket.put("f", b"x")
    mount("--cache-ttl=1m")
    sh("ls $M/f; test ! -e $M/a")
    proxy.rule = lambda request: refusal(403, "AccessDenied")
    proxy.forget()
    sh("mkdir -p $M/a/b/c; chmod 600 $M/f $M/a; chown 1234:1234 $M/f $M/a; test -d $M/a/b/c")
    assert {request.key for request in proxy.requests} <= {"a/b/c/"}


def test_t9_only_a_folder_that_stays_empty_gets_a_marker(mount, bucket, clock, sh):
    m = mount()
    sh("mkdir -p $M/empty/inner $M/used $M/gone; echo x > $M/used/f; rmdir $M/gone")
    wait_until(lambda: "empty/inner/" in bucket.keys(), "the marker")
    sh("mkdir $M/late")
    m.unmount()
    assert bucket.keys() == ["empty/inner/", "late/", f"used/{clock.partition()}f"]
    mount()
    assert sh("find $M/empty $M/late -empty -printf '%f\\n'") == "inner\nlate\n"


def test_t9_links_are_refused(mount, sh):
    mount()
    sh("echo x > $M/f")
    for command in ("ln -s f $M/l", "ln $M/f $M/l", "mkfifo $M/l"):
        assert "not permitted" in sh.fails(command)


def test_t9_mv_copies_a_folder(plain, bucket, sh):
    m = plain()
    sh("mkdir -p $M/a/sub; echo x > $M/a/sub/f")
    with pytest.raises(OSError) as failure:
        os.rename(m / "a", m / "b")
    assert failure.value.errno == errno.EXDEV
    sh("mv $M/a $M/b")
    m.unmount()
    assert bucket.keys() == ["b/sub/f"]


def test_all_buckets_are_folders(mount, minio, bucket, clock, sh):
    other = minio.bucket()
    other.put("d/f", b"theirs")
    m = mount(source="s3://")
    assert {bucket.name, other.name} <= set(os.listdir(m))
    sh(f"cp $M/{other.name}/d/f $M/{bucket.name}/")
    assert bucket.contents() == {f"{clock.partition()}f": b"theirs"}
    assert sh(f"find $M/{other.name} -type f -printf %P; cat $M/{bucket.name}/f") == "d/ftheirs"
    for command in ("touch $M/file", "mkdir $M/new-bucket", f"rmdir $M/{other.name}"):
        assert "not permitted" in sh.fails(command)


def test_a_local_folder_is_a_store_too(mount, clock, work, sh):
    (work / "large").write_bytes(random_bytes(20 * MIB))
    sh("mkdir store; touch -d 2020-01-01 large")
    m, now = mount(source=f"file://{work}/store"), clock.partition()
    sh("cp -p large $M/; echo 1 > $M/f; echo 2 > $M/f; mkdir $M/empty $M/d")
    sh("echo x > $M/d/gone; touch $M/d/gone; rm $M/d/gone; rmdir $M/d")
    m.unmount()
    found = sh("find store -type f -printf '%P\\n' -o -empty -printf '%P/\\n'").split()
    assert sorted(found) == ["empty/", f"{now}f", f"{now}f~2", f"{now}large"]
    mount(source=f"file://{work}/store", hours_later=1)
    assert sh("cmp large $M/large; cat $M/f; date -r $M/large +%Y") == "2\n2020\n"


def test_t9_rm_r_asks_for_no_listing_twice_and_notices_a_key_that_is_not_shown(
    plain, bucket, proxy, sh
):
    for number in range(10):
        bucket.put(f"top/d{number}/f")
    plain("--cache-ttl=1m")
    sh("rm -r $M/top")
    assert bucket.contents() == {} and proxy.count("LIST") < 10
    proxy.rule = lambda request: request.kind == "LIST" and page(
        ["odd//x"], ["odd/"] * (request.query["prefix"] == "")
    )
    plain("--cache-ttl=1m")
    assert "not empty" in sh.fails("ls $M/odd; rmdir $M/odd")
