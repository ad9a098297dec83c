import contextlib
import itertools
import os
import shutil

import pytest
from rig.common import clean_environment
from rig.ingest import Ingest
from rig.machine import Machine, stage
from rig.minio import Minio
from rig.mount import Mount
from rig.partner import Partner
from rig.postgres import Postgres
from rig.proxy import Proxy
from rig.sanitizers import sanitized
from rig.scripted import Scripted
from rig.ssh import OpenSsh, ProFtpd
from rig.users import Clock, Shell
from rig.watch import Watch


@pytest.fixture(autouse=True)
def sanitizers(request, tmp_path_factory):
    if "HOURFS_SANITIZED" not in os.environ or request.node.get_closest_marker("memory"):
        yield
        return
    with sanitized(tmp_path_factory.mktemp("reports")):
        yield


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with Minio(folder) as server:
        yield server
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def bucket(minio):
    """Versioned, so that a test can tell how often each key was written."""
    return minio.bucket(versioned=True)


@pytest.fixture
def proxy(minio):
    proxy = Proxy(minio.port)
    yield proxy
    proxy.stop()


@pytest.fixture
def env(minio, tmp_path_factory):
    return clean_environment(tmp_path_factory.mktemp("home"), LC_ALL="C", **minio.credentials)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def work(tmp_path):
    """A local folder, in which `sh` runs."""
    (tmp_path / "work").mkdir()
    yield tmp_path / "work"
    shutil.rmtree(tmp_path / "work")


@pytest.fixture
def sh(work, env):
    return Shell(work, env)


@pytest.fixture
def mount(bucket, proxy, env, clock, sh, tmp_path):
    """Mounts the bucket through the proxy, at the start of an hour. `$M` is the latest mount."""
    mounts, numbers = [], itertools.count()

    def make(*options, source=bucket.url, endpoint=proxy.url, hours_later=0, env=env):
        zone = [] if hours_later is None else ["--timezone", clock.zone(hours_later)]
        settings = ["--endpoint", endpoint, *zone, *options]
        mounts.append(Mount(source, tmp_path / f"mount{next(numbers)}", settings, env))
        sh.env["M"] = str(mounts[-1])
        proxy.forget()
        return mounts[-1]

    yield make
    for made in mounts:
        made.close()
    for made in mounts:
        print(made.log)
        assert not made.crashed


@pytest.fixture
def plain(mount):
    return lambda *options, **more: mount(
        "--partition=none", "--allow-delete", "--stored-mtime", *options, **more
    )


@pytest.fixture(params=["landing", "plain"])
def either(request, mount, plain, clock):
    """Both kinds of mount. `either.at` is what comes between a new file's folder and its name."""

    def make(*options, **more):
        return (mount if request.param == "landing" else plain)(*options, **more)

    make.at = clock.partition() if request.param == "landing" else ""
    return make


@pytest.fixture(scope="session")
def openssh(tmp_path_factory):
    with OpenSsh(tmp_path_factory.mktemp("openssh")) as server:
        yield server


@pytest.fixture(scope="session")
def proftpd(tmp_path_factory):
    with ProFtpd(tmp_path_factory.mktemp("proftpd")) as server:
        yield server


@pytest.fixture
def scripted(tmp_path):
    server = Scripted(tmp_path / "scripted")
    yield server
    server.stop()


@pytest.fixture
def partner_of(tmp_path):
    partners = []

    def make(server):
        partners.append(Partner(server, tmp_path / f"partner{len(partners)}"))
        return partners[-1]

    yield make
    for made in partners:
        made.line.stop()
        shutil.rmtree(made.root, ignore_errors=True)


@pytest.fixture
def partner(request, partner_of):
    """On OpenSSH, unless a test names another server, or `ssh` for OpenSSH through that command."""
    kind = getattr(request, "param", "openssh")
    made = partner_of(request.getfixturevalue("openssh" if kind == "ssh" else kind))
    if kind == "ssh":
        made.options += ["--ssh-command", "ssh"]
    return made


@pytest.fixture
def remote(partner, mount):
    """Mounts the partner's folder."""
    return lambda *options, **more: mount(*partner.options, *options, source=partner.url, **more)


@pytest.fixture
def ingest(partner, bucket, proxy, clock, env):
    return Ingest(partner, bucket, proxy.url, clock, env)


@pytest.fixture
def watch(work, env, proxy):
    """Watches the local folder `work`, until a test gives it another `source`."""
    made = Watch(work, proxy.url, env)
    yield made
    made.stop()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def new_machine(minio):
    with contextlib.ExitStack() as stack:

        def make():
            made = Machine()
            stack.callback(made.stop)
            made.give_keys(minio)
            return made

        yield make


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    return stage(tmp_path_factory.mktemp("staged") / "root")


@pytest.fixture
def machine(new_machine, staged):
    made = new_machine()
    made.install(staged)
    return made


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        count = {outcome: len(reports) for outcome, reports in reporter.stats.items()}
        failed = count.get("failed", 0) + count.get("error", 0)
        print(f"{count.get('passed', 0)} passed, {failed} failed")
