"""F1 and F2: the transports, host keys and credentials."""

import os
import pty
import select
import subprocess
import time
from pathlib import Path

import paramiko
import pytest
from rig.common import HOURFS, MIB, is_mounted, program, random_bytes, wait_until
from rig.mount import hourfs
from rig.ssh import OpenSsh, fingerprint, make_key, public

on_scripted = pytest.mark.parametrize("partner", ["scripted"], indirect=True)
by_both = pytest.mark.parametrize("through_ssh", [False, True])
# A person may take longer to answer than a server may be silent, which with this option is 3 s.
IMPATIENT, PERSON_SECONDS = "--retry-timeout=12s", 4.2


def transport_of(mount, partner):
    partner.put("f", b"content")
    wait_until(lambda: os.listdir(mount), "the file")
    assert (mount / "f").read_bytes() == b"content"
    return "libssh2" if "through libssh2" in mount.log else "ssh"


@pytest.fixture
def refused(partner, env, work):
    def attempt(*options, url=None, **variables):
        given = [*partner.client.options, *options]
        result = hourfs("mount", url or partner.url, work, *given, env={**env, **variables})
        assert result.returncode != 0 and not is_mounted(work)
        return result.stderr

    return attempt


@pytest.mark.parametrize(
    "kind, form, transport",
    [
        ("ed25519", [], "libssh2"),
        ("ecdsa", [], "libssh2"),
        ("rsa", [], None),
        ("rsa", ["-m", "PEM"], "ssh"),
    ],
)
@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_f2_keys(kind, form, transport, passphrase, partner, remote, env, work):
    key = make_key(work / "my key", kind, passphrase, *form)
    partner.server.authorize(key)
    (work / "my key.pub").unlink()
    partner.client.set(IdentityFile=work / "absent")
    mount = remote("-v", "--identity", key, env={**env, "HOURFS_SFTP_PASSPHRASE": passphrase})
    assert transport_of(mount, partner) in ([transport] if transport else ["libssh2", "ssh"])


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_f2_a_locked_key_says_what_it_needs(kind, partner, refused, work):
    partner.server.authorize(make_key(work.parent / "key", kind, "open sesame"))
    partner.client.set(IdentityFile=work.parent / "key")
    assert "HOURFS_SFTP_PASSPHRASE" in refused()
    complaint = refused(HOURFS_SFTP_PASSPHRASE="not that")
    assert "passphrase" in complaint and "not that" not in complaint


@pytest.mark.parametrize("kind, confirmed", [("ed25519", False), ("rsa", False), ("ecdsa", True)])
def test_f2_the_agent(kind, confirmed, partner, remote, env, work, tmp_path_factory):
    partner.server.authorize(make_key(work / "key", kind))
    partner.client.set(IdentityFile=work / "absent")
    partner.client.set(PasswordAuthentication="no", KbdInteractiveAuthentication="no")
    env = {**env, "SSH_AUTH_SOCK": str(tmp_path_factory.mktemp("a") / "s")}
    (work / "confirm").write_text(f"#!/bin/sh\nsleep {PERSON_SECONDS}\n")
    (work / "confirm").chmod(0o700)
    asking = {**env, "SSH_ASKPASS": str(work / "confirm"), "SSH_ASKPASS_REQUIRE": "force"}
    command = [program("ssh-agent"), "-D", "-a", env["SSH_AUTH_SOCK"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=asking) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q" + "c" * confirmed, work / "key"], env=env, check=True)
            mount = remote("-v", IMPATIENT, env=env)
            assert transport_of(mount, partner) == "libssh2" or kind == "rsa"
        finally:
            agent.kill()


def force_ssh(partner, through_ssh):
    partner.client.set(**({"BindAddress": "127.0.0.1"} if through_ssh else {}))


@on_scripted
@by_both
@pytest.mark.parametrize("methods", ["password", "keyboard-interactive"])
def test_f2_a_password_from_a_file_or_the_environment(methods, through_ssh, partner, mount, env):
    force_ssh(partner, through_ssh)
    partner.server.methods, secret = methods, partner.server.password
    partner.password_file.write_bytes(f"\ufeff{secret}\r\n".encode())
    for options, variables in [
        (partner.options, {}),
        (partner.client.options, {"PASSWORD": secret}),
    ]:
        variables = {f"HOURFS_SFTP_{name}": value for name, value in variables.items()}
        m = mount("-v", *options, source=partner.url, env={**env, **variables})
        assert (transport_of(m, partner) == "ssh") == through_ssh
        tasks = Path(f"/proc/{m.pid}/task").glob("*/children")
        children = [pid for task in tasks for pid in task.read_text().split()]
        assert len(children) == through_ssh
        shown = [
            Path(f"/proc/{pid}/{f}").read_text() for pid in children for f in ("cmdline", "environ")
        ]
        assert secret not in "".join([m.log, *shown])


@on_scripted
@by_both
def test_f2_a_wrong_password_is_tried_once(through_ssh, partner, refused):
    force_ssh(partner, through_ssh)
    partner.server.methods = "keyboard-interactive,password"
    assert "HOURFS_SFTP_PASSWORD" in refused() and partner.server.guesses == []
    complaint = refused(HOURFS_SFTP_PASSWORD="hunter2")
    assert "password was refused" in complaint and "hunter2" not in complaint
    assert partner.server.guesses == [["hunter2"]]


@on_scripted
def test_an_expired_password_is_named(partner, refused, monkeypatch):
    usual = paramiko.AuthHandler._send_auth_result

    def ask_for_a_new_one(handler, user, method, result):
        if method != "password":
            return usual(handler, user, method, result)
        handler.transport._send_message(paramiko.Message(b"\x3c" + bytes(8)))

    monkeypatch.setattr(paramiko.AuthHandler, "_send_auth_result", ask_for_a_new_one)
    assert "the password has expired" in refused(HOURFS_SFTP_PASSWORD=partner.server.password)
    assert len(partner.server.guesses) == 1


@on_scripted
def test_a_password_that_stops_working_is_tried_once_and_can_be_renewed(partner, remote):
    m = remote("--cache-ttl=0")
    partner.server.password, partner.server.guesses = "renewed", []
    partner.line.cut()
    for _ in range(3):
        with pytest.raises(PermissionError):
            os.listdir(m)
    assert len(partner.server.guesses) == 1
    partner.password_file.write_text("renewed")
    assert os.listdir(m) == []


def ask_one_at_a_time(server, monkeypatch):
    """As PAM does."""
    second = paramiko.InteractiveQuery("", "", (server.questions.pop(), False))
    verdicts = {server.password: second, "123456": paramiko.AUTH_SUCCESSFUL}
    monkeypatch.setattr(
        "rig.scripted._Gate.check_auth_interactive_response",
        lambda gate, answers: verdicts.get(answers[0], paramiko.AUTH_FAILED),
    )


@on_scripted
@by_both
@pytest.mark.parametrize("rounds", [1, 2])
def test_f2_prompts_at_the_terminal(rounds, through_ssh, partner, env, work, monkeypatch):
    force_ssh(partner, through_ssh)
    partner.server.methods = "keyboard-interactive"
    partner.server.questions = ["Password: ", "Verification code: "]
    if rounds == 2:
        ask_one_at_a_time(partner.server, monkeypatch)
    ours, theirs = pty.openpty()
    command = ["setsid", "-cw", HOURFS, "mount", partner.url, work, *partner.client.options]
    command.append(IMPATIENT)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as run:
        shown = b""
        try:
            for prompt, answer in [(b"Password: ", partner.server.password), (b"code: ", "123456")]:
                while prompt not in shown:
                    assert select.select([ours], [], [], 30)[0], shown
                    shown += os.read(ours, 1000)
                time.sleep(PERSON_SECONDS if rounds == 2 and prompt == b"Password: " else 0)
                os.write(ours, f"{answer}\n".encode())
            assert run.wait(30) == 0
            os.close(ours)
            os.close(theirs)
            assert partner.put("f", b"text") == (work / "f").read_bytes() and b"s3cret" not in shown
        finally:
            run.kill()
            subprocess.run(["fusermount3", "-uzq", work])


@by_both
@pytest.mark.parametrize("fault", ["unknown", "changed", "revoked"])
def test_f2_a_bad_host_key_is_refused(fault, through_ssh, partner, refused, work):
    force_ssh(partner, through_ssh)
    partner.client.set(StrictHostKeyChecking="no")
    host, key = f"[127.0.0.1]:{partner.line.port}", partner.server.host_key
    lines = {
        "unknown": f"elsewhere {public(key)}",
        "changed": f"{host} {public(make_key(work.parent / 'other'))}",
        "revoked": f"{host} {public(key)}\n@revoked * {public(key)}",
    }
    partner.client.known_hosts.write_text(lines[fault] + "\n")
    complaint = refused()
    assert f"{fingerprint(key)} {'has' if fault == 'changed' else 'is'} {fault}" in complaint


def test_f2_known_hosts_as_people_have_them(partner, remote, work):
    known, key = work / "hosts", public(partner.server.host_key)
    known.write_text(f"a broken line\n\n[127.0.0.1]:{partner.line.port}\t{key} a comment\r\n")
    partner.client.known_hosts.unlink()
    assert transport_of(remote("-v", "--known-hosts", known), partner) == "libssh2"
    known.write_text(f"127.0.0.? {key}\n")
    assert transport_of(remote("-v", "--known-hosts", known), partner) == "libssh2"
    known.write_text(f"127.0.0.1 {key}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    assert transport_of(remote("-v", "--known-hosts", known), partner) == "libssh2"


@pytest.mark.parametrize(
    "settings",
    [{"Ciphers": "chacha20-poly1305@openssh.com"}, {"host_key": "rsa"}, {"RekeyLimit": "1M"}],
    ids=str,
)
def test_f1_servers_of_other_habits(settings, partner_of, mount, work):
    with OpenSsh(work / "sshd", **settings) as server:
        partner = partner_of(server)
        m = mount(*partner.options, source=partner.url)
        (m / "f").write_bytes(random_bytes(20 * MIB))
        assert (partner / "f").read_bytes() == (m / "f").read_bytes() == random_bytes(20 * MIB)


def test_f1_a_host_certificate(partner_of, mount, work):
    authority, key = make_key(work / "authority"), make_key(work / "host")
    sign = [
        "ssh-keygen",
        "-q",
        "-s",
        authority,
        "-h",
        "-I",
        "test",
        "-n",
        "127.0.0.1",
        f"{key}.pub",
    ]
    subprocess.run(sign, check=True)
    with OpenSsh(work / "sshd", key, HostCertificate=f"{key}-cert.pub") as server:
        partner = partner_of(server)
        partner.client.known_hosts.write_text(f"@cert-authority * {public(authority)}\n")
        assert transport_of(mount("-v", *partner.options, source=partner.url), partner) == "ssh"


def jump_through(jump, partner):
    partner.client.set(ProxyJump="jump")
    block = jump.client.config.read_text().replace("Host partner", "Host jump")
    partner.client.config.write_text(partner.client.config.read_text() + block)


@on_scripted
def test_f1_a_jump_host(partner, partner_of, openssh, remote):
    jump_through(partner_of(openssh), partner)
    assert transport_of(remote("-v"), partner) == "ssh"


def test_f2_a_jump_host_never_gets_the_password(partner, partner_of, scripted, refused):
    jump = partner_of(scripted)
    jump.client.set(LogLevel="DEBUG")
    jump_through(jump, partner)
    assert "no terminal" in refused(HOURFS_SFTP_PASSWORD="for the partner")
    assert scripted.guesses == []


def test_a_full_url_and_the_home_folder(partner, mount):
    server, client = partner.server, partner.client
    options = ["--ssh-config=/dev/null", "--identity", server.user_key]
    options += ["--known-hosts", client.known_hosts, "--read-only"]
    address = f"sftp://{server.user}@127.0.0.1:{partner.line.port}"
    partner.put("f")
    from_home = os.path.relpath(partner.root, os.path.expanduser(f"~{server.user}"))
    for path in (partner.root, f"/~/{from_home}"):
        assert os.listdir(mount(*options, source=f"{address}{path}")) == ["f"]


@pytest.mark.parametrize(
    "url, cause",
    [
        ("sftp://me:hunter2@partner/x", "does not belong in the URL"),
        ("sftp://me:hun/ter2@partner/x", "does not belong in the URL"),
        ("sftp://-oProxyCommand=false/x", "is not a host"),
        ("sftp://$(id)@partner/x", "is not a user name"),
        ("sftp://partner:outbox", "HOST/PATH"),
        ("sftp://", "is not a host"),
        ("sftp://partner/no/such/folder", "does not exist"),
        ("sftp://partner/dev/null", "is not a folder"),
        ("sftp://nobody-here@partner/", "no key got in"),
    ],
)
def test_a_bad_source_is_named(url, cause, refused):
    complaint = refused(url=url)
    assert cause in complaint and "ter2" not in complaint


@by_both
def test_a_server_that_is_down_fails_the_mount_at_once(through_ssh, partner, refused):
    force_ssh(partner, through_ssh)
    partner.line.go_down()
    assert "cannot connect to partner" in refused() and partner.line.made == 1


def test_aliases_that_go_another_way_share_no_connection(partner, env, work):
    block = partner.client.config.read_text().replace("Host partner", "Host other")
    with open(partner.client.config, "a") as config:
        config.write(f"{block}ProxyCommand false\n")
    sources = [f"a={partner.url}", f"b=sftp://other{partner.root}"]
    result = hourfs("mount", *sources, work, *partner.options, env=env)
    assert result.returncode == 1 and "cannot connect to other" in result.stderr
