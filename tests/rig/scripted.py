"""An SFTP server that a test can make misbehave. SSH is paramiko's; the files are real."""

import contextlib
import logging
import os
import stat
import struct
import threading
from dataclasses import dataclass
from pathlib import Path

import paramiko

from .line import Listener
from .ssh import make_key

logging.getLogger("paramiko").setLevel(logging.CRITICAL)

KINDS = """INIT VERSION OPEN CLOSE READ WRITE LSTAT FSTAT SETSTAT FSETSTAT OPENDIR READDIR REMOVE
    MKDIR RMDIR REALPATH STAT RENAME READLINK SYMLINK""".split()
STATUS, HANDLE, DATA, NAME, ATTRS = range(101, 106)
OK, END, NO_SUCH_FILE, DENIED, FAILURE, UNSUPPORTED = 0, 1, 2, 3, 4, 8
SIZE, MODE, TIMES = 1, 4, 8
ON_HANDLES = {"CLOSE", "READ", "WRITE", "FSTAT", "FSETSTAT", "READDIR"}
CUT = object()


def string(value):
    value = os.fsencode(value)
    return struct.pack(">I", len(value)) + value


def status(code):
    return STATUS, struct.pack(">I", code) + string("said the test") + string("")


def names(*entries):
    return NAME, struct.pack(">I", len(entries)) + b"".join(
        string(name) + string("") + attributes for name, attributes in entries
    )


@dataclass
class Request:
    kind: str
    path: str
    rest: paramiko.Message
    handle: bytes = None
    session: object = None

    @property
    def name(self):
        return os.path.basename(self.path)


class _Gate(paramiko.ServerInterface):
    def __init__(self, server):
        self.server = server

    def get_allowed_auths(self, user):
        return self.server.methods

    def _judge(self, answers, expected):
        self.server.guesses.append(answers)
        return paramiko.AUTH_SUCCESSFUL if answers == expected else paramiko.AUTH_FAILED

    def check_auth_password(self, user, password):
        return self._judge([password], [self.server.password])

    def check_auth_interactive(self, user, submethods):
        return paramiko.InteractiveQuery("", "", *((q, False) for q in self.server.questions))

    def check_auth_interactive_response(self, answers):
        return self._judge(answers, [self.server.password, "123456"][: len(self.server.questions)])

    def check_channel_request(self, kind, number):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_subsystem_request(self, channel, name):
        threading.Thread(target=_Session(self.server, channel).run, daemon=True).start()
        return True


class _Session:
    def __init__(self, server, channel):
        self.server, self.channel, self.handles, self.count = server, channel, {}, 0

    def run(self):
        stream, held = self.channel.makefile("rb", 0), []
        with contextlib.suppress(OSError, EOFError, struct.error):
            stream.read(9)
            self.channel.sendall(self.server.greeting)
            while True:
                packet = paramiko.Message(stream.read(struct.unpack(">I", stream.read(4))[0]))
                kind, number = packet.get_byte()[0], packet.get_bytes(4)
                reply = self.take(KINDS[kind - 1] if kind <= len(KINDS) else "EXTENDED", packet)
                if reply is CUT:
                    break
                framed = reply if isinstance(reply, bytes) else None
                held.append(framed or string(bytes([reply[0]]) + number + reply[1]))
                if not (self.server.reverses and self.channel.recv_ready() and len(held) < 8):
                    self.channel.sendall(b"".join(reversed(held)))
                    held.clear()
        for handle in list(self.handles):
            self.release(handle)
        self.channel.get_transport().close()

    def take(self, kind, packet):
        first = packet.get_binary()
        handle = first if kind in ON_HANDLES else None
        path = self.handles[handle][0] if handle else os.fsdecode(first)
        request = Request(kind, path, packet, handle, self)
        self.server.requests.append(request)
        rule = self.server.rules.get(kind)
        return (rule and rule(request)) or self.obey(request)

    def obey(self, request):
        try:
            action = getattr(self, f"do_{request.kind.lower()}", None)
            return (action(request) or status(OK)) if action else status(UNSUPPORTED)
        except FileNotFoundError:
            return status(NO_SUCH_FILE)
        except OSError:
            return status(FAILURE)

    def attributes(self, info, given=None):
        given = self.server.attributes if given is None else given
        packed = struct.pack(">I", given)
        packed += struct.pack(">Q", info.st_size) if given & SIZE else b""
        packed += struct.pack(">I", info.st_mode) if given & MODE else b""
        return packed + (struct.pack(">II", 0, int(info.st_mtime)) if given & TIMES else b"")

    def grant(self, path, opening):
        with self.server.lock:
            if self.server.open_files >= self.server.most_open:
                return status(FAILURE)
            self.count += 1
            self.handles[b"%d" % self.count] = (path, opening())
            self.server.open_files += 1
        return HANDLE, string(b"%d" % self.count)

    def release(self, handle):
        path, held = self.handles.pop(handle)
        with self.server.lock:
            self.server.open_files -= 1
        if isinstance(held, int):
            os.close(held)
            if self.server.consumes:
                os.unlink(path)

    def held(self, request):
        return self.handles[request.handle][1]

    def do_open(self, request):
        asked = request.rest.get_int()
        flags = {1: os.O_RDONLY, 2: os.O_WRONLY, 3: os.O_RDWR}[asked & 3]
        for bit, flag in {4: os.O_APPEND, 8: os.O_CREAT, 16: os.O_TRUNC, 32: os.O_EXCL}.items():
            flags |= flag if asked & bit else 0
        return self.grant(request.path, lambda: os.open(request.path, flags, 0o644))

    def do_opendir(self, request):
        return self.grant(request.path, lambda: sorted(os.listdir(request.path)))

    def do_close(self, request):
        self.release(request.handle)

    def do_read(self, request):
        offset, length = request.rest.get_int64(), request.rest.get_int()
        data = os.pread(self.held(request), min(length, self.server.longest_read), offset)
        return (DATA, string(data)) if data else status(END)

    def do_write(self, request):
        offset = request.rest.get_int64()
        os.pwrite(self.held(request), request.rest.get_binary(), offset)

    def do_readdir(self, request):
        left, given = self.held(request), self.server.listed_attributes
        batch, left[:50] = left[:50], []
        found = [(name, os.lstat(Path(request.path, name))) for name in batch]
        entries = [(name, self.attributes(info, given)) for name, info in found]
        return names(*entries) if batch else status(END)

    def do_lstat(self, request):
        return ATTRS, self.attributes(os.lstat(request.path))

    def do_stat(self, request):
        return ATTRS, self.attributes(os.stat(request.path))

    def do_fstat(self, request):
        return ATTRS, self.attributes(os.fstat(self.held(request)))

    def do_setstat(self, request):
        target = self.held(request) if request.handle else request.path
        given = request.rest.get_int()
        if given & SIZE:
            os.truncate(target, request.rest.get_int64())
        if given & MODE:
            os.chmod(target, stat.S_IMODE(request.rest.get_int()))
        if given & TIMES:
            os.utime(target, (request.rest.get_int(), request.rest.get_int()))

    do_fsetstat = do_setstat

    def do_remove(self, request):
        os.unlink(request.path)

    def do_mkdir(self, request):
        os.mkdir(request.path)

    def do_rmdir(self, request):
        os.rmdir(request.path)

    def do_realpath(self, request):
        return names((os.path.realpath(request.path), bytes(4)))

    def do_rename(self, request):
        """Against the protocol, and like many servers, it replaces the target."""
        os.rename(request.path, os.fsdecode(request.rest.get_binary()))

    def do_readlink(self, request):
        return names((os.readlink(request.path), bytes(4)))

    def do_symlink(self, request):
        os.symlink(request.path, os.fsdecode(request.rest.get_binary()))


class Scripted(Listener):
    user, user_key, password = "feeds", None, "s3cret pass"
    methods, questions = "password", ["Password: "]
    greeting = string(b"\2\0\0\0\3")
    attributes, listed_attributes = SIZE | MODE | TIMES, None
    longest_read = most_open = 1 << 30
    reverses = consumes = False

    def __init__(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.host_key = make_key(Path(folder, "host"))
        self.rules, self.requests, self.guesses, self._transports = {}, [], [], []
        self.open_files, self.lock = 0, threading.Lock()
        self.listen()

    def serve(self, client):
        transport = paramiko.Transport(client, default_window_size=1 << 24)
        self._transports.append(transport)
        transport.add_server_key(paramiko.Ed25519Key(filename=str(self.host_key)))
        with contextlib.suppress(paramiko.SSHException, EOFError, OSError):
            transport.start_server(server=_Gate(self))

    def on(self, kind, action, times=None):
        """Answers requests of a kind with a reply or CUT, or with what a function of the request
        gives. None lets the server answer as usual."""
        left = iter(range(times or 10**9))

        def rule(request):
            if next(left, None) is not None:
                return action(request) if callable(action) else action

        self.rules[kind] = rule

    def seen(self, kind):
        return [request.name for request in self.requests if request.kind == kind]

    def stop(self):
        super().stop()
        for transport in self._transports:
            transport.close()


def obey_then_cut(request):
    request.session.obey(request)
    return CUT
