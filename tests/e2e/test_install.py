"""hourfs once it is installed: the Debian package, meson install, fstab, and what is in packaging/
for systemd and Kubernetes."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import threading
import uuid

import pytest
import yaml
from rig.common import HOURFS, ROOT, wait_until
from rig.machine import PATH, stage
from rig.proxy import refusal
from rig.watch import with_arrow

LANDED = r"year=\d{4}/month=\d\d/day=\d\d/hour=\d\d/"
UNITS = "/usr/local/lib/systemd/system"


def landed(bucket):
    """What is in hour partitions, by its short name."""
    found = {re.sub(LANDED, "", key): key for key in bucket.keys() if re.search(LANDED, key)}
    return {name: bucket.get(key) for name, key in found.items()}


def clone_of_the_checkout(sh, work):
    """Uncommitted changes included, by way of a repository of its own."""
    git = f"git --git-dir={work}/origin.git -c user.name=test -c user.email=test@hourfs.invalid"
    sh(f"{git} init -q --bare -b main; {git} --work-tree={ROOT} add -A")
    sh(f"{git} --work-tree={ROOT} commit -qm snapshot; git clone -q file://{work}/origin.git clone")
    return work / "clone"


@pytest.mark.timeout(600)
def test_from_a_clone_and_from_its_package_it_lands_a_file(new_machine, minio, bucket, sh, work):
    """One test, as they share a build. That build is also the one that allows no warning."""
    clone = clone_of_the_checkout(sh, work)
    build = clone / "build-package"
    subprocess.run([clone / "scripts/package", "--werror"], check=True)
    (package,) = [shutil.copy(path, work) for path in build.glob("hourfs_*.deb")]
    subprocess.run(["meson", "configure", build, "--prefix=/usr/local"], check=True)
    subprocess.run(["ninja", "-C", build, "packaging/man1", "packaging/man8"], check=True)
    from_clone, from_package = new_machine(), new_machine()
    from_clone.install(stage(work / "staged", build))
    shutil.rmtree(clone)
    from_package(f"dpkg --install --no-triggers --path-include='*' {package}; id hourfs")

    for prefix, machine in {"/usr/local": from_clone, "/usr": from_package}.items():
        assert machine("command -v hourfs") == f"{prefix}/bin/hourfs\n"
        machine(f"mount -t hourfs {bucket.url} /mnt/lake -o endpoint={minio.url}")
        machine(f"printf {prefix} >/mnt/lake/{os.path.basename(prefix)}; hourfs unmount /mnt/lake")
        pages = machine("man -w hourfs hourfs-watch mount.hourfs").split()
        assert [page.startswith(prefix) for page in pages] == [True] * 3
        machine(f"test -f {prefix}/share/bash-completion/completions/hourfs")
        machine("systemd-analyze verify hourfs-mount@a.service hourfs-ingest@a.timer")
    assert landed(bucket) == {"local": b"/usr/local", "usr": b"/usr"}

    depends = sh(f"dpkg-deb --field {package} Depends").strip()
    assert {"fuse3", "openssh-client", "ca-certificates", "tzdata"} <= set(depends.split(", "))
    assert re.search(r"libfuse3-\d+ \(>= ", depends) and "libpq" not in depends
    assert sh(f"dpkg-deb --field {package} Recommends") == "libpq5\n"
    assert from_package("dpkg --verify hourfs") == ""
    from_package("dpkg --purge --no-triggers hourfs; ! ls /usr/sbin/*hourfs")


def test_an_installed_watch_finds_duckdb_where_it_says_to_put_it(machine, work):
    with_arrow("pq.write_table(pa.table({'n': [2]}), 'a.parquet')", work)
    look = f"hourfs watch {work} --once --settle 0"
    folder = re.search(r"create -p (\S+) -c conda-forge libduckdb", machine.fails(look))[1]
    machine(f"ln -s {ROOT}/.tools/duckdb {folder}")
    assert json.loads(machine(look))["n"] == 2


@pytest.fixture
def fstab(machine, bucket, proxy):
    def write(options, source=bucket.url):
        line = f"{source} /mnt/lake hourfs {options},endpoint={proxy.url} 0 0\n"
        machine.write("/etc/fstab", line)

    return write


def test_mount_a_mounts_once_with_no_path_or_home(machine, fstab, bucket):
    fstab("_netdev,allow_other")
    for _ in range(2):
        subprocess.run(machine.command(["/bin/mount", "-a"], variables=()), check=True)
    ((where, options),) = machine.mounts()
    assert where == "/mnt/lake" and {"nosuid", "nodev", "allow_other"} <= options
    machine("echo x >/mnt/lake/f")
    assert machine("cat /mnt/lake/f", user="bob") == "x\n"
    machine("umount /mnt/lake")
    assert not machine.mounts() and landed(bucket) == {"f": b"x\n"}


def test_the_helper_takes_what_mount_passes(machine, fstab):
    fstab("defaults,noauto,nofail,user,relatime,lazytime,comment=a,x-systemd.automount,X-a,ro")
    machine("mount -a; mount --fake /mnt/lake")
    assert not machine.mounts()
    machine("mount -snv /mnt/lake")
    assert {"ro", "nosuid", "nodev", "noexec"} <= machine.mounts()[0][1]
    assert "no remount" in machine.fails("mount -o remount,rw /mnt/lake")
    assert "is in use" in machine.fails("cd /mnt/lake; umount /mnt/lake")
    machine("cd /mnt/lake; umount -l /mnt/lake; cd /; mount /mnt/lake; umount -f /mnt/lake")
    assert not machine.mounts()
    fstab("part_sise=16M")
    assert "did you mean 'part_size'" in machine.fails("mount -a")


def test_a_bridge_from_fstab(machine, fstab, bucket, partner):
    partner.put("a.csv", b"1")
    fstab(f"ssh_config={partner.client.config}", f"in={partner.url},lake={bucket.url}")
    for _ in range(2):
        subprocess.run(machine.command(["/bin/mount", "-a"], variables=()), check=True)
    machine("cp /mnt/lake/in/a.csv /mnt/lake/lake/; umount /mnt/lake")
    assert not machine.mounts() and landed(bucket) == {"a.csv": b"1"}


@contextlib.contextmanager
def uploads_held_up(proxy):
    """For a second, so that an end that does not wait for them finds the bucket empty."""
    released = threading.Event()
    proxy.on("PUT", lambda request: released.wait(60) and None)
    yield
    threading.Timer(1, released.set).start()


def test_plain_umount_waits_for_uploads_and_names_failures(machine, fstab, bucket, proxy):
    fstab("_netdev,write_behind=/run/journal")
    with uploads_held_up(proxy):
        machine("mount -a; echo x >/mnt/lake/f")
    machine("umount /mnt/lake")
    assert landed(bucket) == {"f": b"x\n"}
    proxy.on("PUT", refusal(403, "AccessDenied"))
    machine("mount -a; echo x >/mnt/lake/late")
    assert "'late' is not stored yet" in machine.fails("umount /mnt/lake")


@pytest.mark.parametrize("umount", ["umount", "umount -l"])
def test_an_umount_that_does_not_wait_loses_nothing(machine, fstab, bucket, proxy, umount):
    fstab("write_behind=/run/journal")
    with uploads_held_up(proxy):
        machine("mount -a; echo x >/mnt/lake/f")
    machine(f"{umount} /mnt/lake")
    assert wait_until(lambda: landed(bucket), "the upload", pause=0.2) == {"f": b"x\n"}


def test_an_unprivileged_user_mounts_and_others_need_allow_other(machine, fstab, minio, bucket):
    machine.give_keys(minio, "alice")
    machine("chown alice /mnt/lake")
    mount = f"hourfs mount {bucket.url} /mnt/lake --endpoint {minio.url}"
    machine(f"{mount}; echo x >/mnt/lake/f", user="alice")
    for other in ("bob", "root"):
        assert "Permission denied" in machine.fails("cat /mnt/lake/f", user=other)
    machine.fails("hourfs unmount /mnt/lake", user="bob")
    machine("hourfs unmount /mnt/lake", user="alice")

    assert "user_allow_other" in machine.fails(f"{mount} -o allow_other", user="alice")
    machine.write("/etc/fuse.conf", "user_allow_other\n")
    machine(f"{mount} -o allow_other", user="alice")
    assert machine("cat /mnt/lake/f", user="bob") == "x\n"
    assert "Permission denied" in machine.fails("echo >/mnt/lake/g", user="bob")
    machine("umount /mnt/lake", user="alice")

    fstab("noauto,user,_netdev")
    for ender in ("alice", "root"):
        assert machine("mount /mnt/lake; cat /mnt/lake/f", user="alice") == "x\n"
        machine("umount /mnt/lake", user=ender)
        assert not machine.mounts()
    assert landed(bucket) == {"f": b"x\n"}


class Unit:
    """Runs the Exec lines of an installed unit's instance `a`, as systemd would expand them."""

    def __init__(self, machine, command, **variables):
        name = f"hourfs-{command}@"
        text = machine(f"cat {UNITS}/{name}.service").replace("%i", "a").replace("%S", "/var/lib")
        self.lines = re.findall(r"^(\w+)=(.*)", text, re.M)
        self.machine, self.variables = machine, variables
        self.user = dict(self.lines).get("User", "root")
        machine("systemd-sysusers hourfs.conf; install -d -o hourfs /var/lib/hourfs")
        verdict = machine(f"systemd-analyze verify {name}a.service 2>&1")
        assert "hourfs" not in verdict

    def commands(self, key):
        variables = [PATH, *(f"{name}={value}" for name, value in self.variables.items())]
        for line in (value for name, value in self.lines if name == key):
            words = []
            for word in line.lstrip("-").split():
                if re.fullmatch(r"\$\w+", word):
                    words += shlex.split(self.variables.get(word[1:], ""))
                else:
                    words.append(re.sub(r"\${(\w+)}", lambda name: self.variables[name[1]], word))
            yield self.machine.command(words, self.user, variables)

    def start(self):
        (command,) = self.commands("ExecStart")
        return subprocess.Popen(command)

    def stop(self):
        for command in self.commands("ExecStop"):
            subprocess.run(command, timeout=60)


@pytest.mark.parametrize("abstract", [False, True])
def test_the_mount_unit_is_ready_when_it_answers_and_drains(machine, bucket, proxy, work, abstract):
    name = f"@{uuid.uuid4()}" if abstract else f"{work}/notify"
    options = f"--endpoint {proxy.url} --write-behind /run/journal"
    place = {"SOURCE": bucket.url, "MOUNTPOINT": "/mnt/lake"}
    unit = Unit(machine, "mount", OPTIONS=options, NOTIFY_SOCKET=name, **place)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(re.sub("^@", "\0", name))
        manager.settimeout(60)
        daemon = unit.start()
        assert manager.recv(100) == b"READY=1" and machine.mounts()
        with uploads_held_up(proxy):
            machine("echo x >/mnt/lake/f")
        unit.stop()
        assert landed(bucket) == {"f": b"x\n"} and daemon.wait(60) == 0

        daemon = unit.start()
        assert manager.recv(100) == b"READY=1"
    pid = "import os; print(int(os.getxattr('/mnt/lake', 'user.hourfs.pid')))"
    machine(f'cd /mnt/lake; kill -9 $(python3 -c "{pid}"); sleep 600 >&- 2>&- &')
    assert daemon.wait(60) != 0
    unit.stop()
    assert not machine.mounts()


def test_the_ingest_and_watch_units_pass_a_drop_on(machine, minio, bucket):
    keys = {**minio.credentials, "AWS_ENDPOINT_URL": minio.url}
    ingest = Unit(machine, "ingest", SOURCE="/mnt/my drop", DEST=bucket.url, **keys)
    ingest.variables["OPTIONS"] = "--settle 0 --match 'a b'"
    machine("install -d -o hourfs '/mnt/my drop'; printf 'n\\n1\\n' >'/mnt/my drop/a b.csv'")
    assert ingest.user == "hourfs" and ingest.start().wait(60) == 0
    assert landed(bucket) == {"a b.csv": b"n\n1\n"}

    sink = "/var/lib/hourfs/rows"
    watch = Unit(machine, "watch", SOURCE=bucket.url, SINK=f"file:{sink}", **keys)
    watch.start()
    record = wait_until(lambda: machine.run(f"cat {sink}").stdout, "a record", pause=0.2)
    assert json.loads(record)["n"] == "1"
    machine("test -f /var/lib/hourfs/watch-a.sqlite")


def test_the_workers_of_the_kubernetes_job_land_each_file_once(partner, bucket, minio, env, work):
    job = yaml.safe_load((ROOT / "packaging/ingest-job.yaml").read_text())["spec"]
    (container,) = job["template"]["spec"]["containers"]
    assert job["completionMode"] == "Indexed"
    files = {f"{n}.csv": partner.put(f"{n}.csv", b"%d" % n, age=3600) for n in range(24)}
    volumes = {volume["name"]: volume["mountPath"] for volume in container["volumeMounts"]}
    shutil.copy(partner.client.settings["IdentityFile"], work / "key")
    shutil.copy(partner.client.known_hosts, work / "known_hosts")

    def start(index):
        values = {"SOURCE": partner.url, "DEST": bucket.url, "JOB_COMPLETION_INDEX": str(index)}
        assert {"SOURCE", "DEST"} <= {variable["name"] for variable in container["env"]}
        words = [re.sub(r"\$\((\w+)\)", lambda name: values[name[1]], w) for w in container["args"]]
        words = [word.replace(volumes["ssh"], str(work)) for word in words]
        command = [HOURFS, *words, *partner.options, "--endpoint", minio.url]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE)

    workers = [start(index) for index in range(job["completions"])]
    shares = [worker.communicate(timeout=120)[0].count(b'"landed"') for worker in workers]
    assert all(shares) and sum(shares) == len(files) and not any(w.returncode for w in workers)
    assert landed(bucket) == files
