"""A TCP relay in front of a server. It counts connections, and lets a test cut or stall them."""

import contextlib
import socket
import threading


def hang_up(*sockets):
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Listener:
    """Calls `serve` with each connection, on a thread of its own."""

    def listen(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=64)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError), self._listener:
            while True:
                client = self._listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def stop(self):
        hang_up(self._listener)


class Line(Listener):
    def __init__(self, server_port):
        self.server_port = server_port
        self.allowed = None  # connections at once; any more are hung up on
        self.made = self.most_at_once = self.carried = self.cuts = 0
        self.flowing = threading.Event()
        self.flowing.set()
        self._open, self._events, self._lock = set(), [], threading.RLock()
        self.listen()

    def after(self, count, action):
        """Calls `action` once so many more bytes have passed, either way."""
        with self._lock:
            self._events.append((self.carried + count, action))

    def cut(self):
        with self._lock:
            self.cuts += 1
            hang_up(*self._open)
            self._open.clear()

    def go_down(self):
        self.allowed = 0
        self.cut()

    def serve(self, client):
        with self._lock:
            self.made += 1
            if self.allowed is not None and len(self._open) >= self.allowed:
                return client.close()
            self._open.add(client)
            self.most_at_once = max(self.most_at_once, len(self._open))
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._carry, args=(server, client), daemon=True)
            back.start()
            self._carry(client, server)
            with self._lock:
                self._open.discard(client)
            back.join()

    def _carry(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                with self._lock:
                    self.carried += len(data)
                    for event in [event for event in self._events if event[0] <= self.carried]:
                        self._events.remove(event)
                        event[1]()
                self.flowing.wait()
                target.sendall(data)
        hang_up(source, target)

    def stop(self):
        super().stop()
        self.flowing.set()
        self.cut()
