"""Real servers are joined and left under load. A planted leak is named, and no request fails."""

import contextlib
import grp
import os
import socket
import tempfile
import threading
from pathlib import Path

import pytest

from attaching import Recorder, children_of, is_joined
from harness import PROGRAMS, compile_program
from live import Live, wait_until

pytestmark = pytest.mark.needs("ptrace", "sibling")

HTTP_REQUEST = b"GET / HTTP/1.0\r\n\r\n"

NGINX_SETTINGS = """
daemon off;
user nobody {group};
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {paths}
    server {{ listen unix:{socket}; return 200 "all is well"; }}
}}
"""

PYTHON_SERVICE = """
import http.server, socketserver, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nall is well")

socketserver.ThreadingUnixStreamServer(sys.argv[1], Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def leaking(public_folder):
    """The start of a command."""
    flags = ("-shared", "-fPIC")
    library = compile_program(PROGRAMS / "planted_leak.c", public_folder / "leak.so", *flags)
    return ("env", f"LD_PRELOAD={library}")


@pytest.fixture
def folder():
    """With a path that is short enough for a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


class Load(threading.Thread):
    """Makes one request after another, each on a connection of its own."""

    def __init__(self, path, request, ending):
        super().__init__()
        self.path, self.request, self.ending = str(path), request, ending
        self.answers, self.failures, self.is_over = 0, [], False

    def ask(self):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.path)
            connection.sendall(self.request)
            answer = b""
            while not answer.endswith(self.ending):
                if not (more := connection.recv(4096)):
                    raise ConnectionError(answer)
                answer += more

    def is_served(self):
        with contextlib.suppress(OSError):
            self.ask()
            return True
        return False

    def run(self):
        while not self.is_over and not self.failures:
            try:
                self.ask()
                self.answers += 1
            except OSError as error:
                self.failures.append(error)

    def await_answers(self, count):
        wanted = self.answers + count
        wait_until(lambda: self.answers >= wanted or self.failures)


def record_under_load(folder, server, load, *flags):
    """Twice, so that the process also joins again. Returns the last profile."""
    wait_until(load.is_served)
    load.start()
    try:
        for _ in range(2):
            with Recorder(folder, server.pid, "--heap", "exact", *flags) as recorder:
                recorder.await_start()
                load.await_answers(300)
                summary = recorder.stop()
            assert "planted_leak" in summary
            assert not any(map(is_joined, [server.pid, *children_of(server.pid)]))
            load.await_answers(20)
    finally:
        load.is_over = True
        load.join()
    assert not load.failures
    places = recorder.profile.top()
    assert max(places, key=places.get) == "planted_leak"
    assert places["planted_leak"] >= 299_000
    assert places["planted_leak"] % 1000 == 0
    return recorder.profile


def test_redis(leaking, folder):
    path = folder / "socket"
    with Live(*leaking, "redis-server", "--port", 0, "--unixsocket", path, "--save", "") as server:
        load = Load(path, b"SET key value\r\n", b"+OK\r\n")
        profile = record_under_load(folder, server, load)
    assert profile.total("allocs", "processCommand") >= 299


def test_nginx_with_its_workers(leaking, folder):
    nginx = os.environ.get("NGINX", "/usr/sbin/nginx")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    group = grp.getgrgid(65534).gr_name
    settings = NGINX_SETTINGS.format(group=group, paths=paths, socket=folder / "socket")
    (folder / "nginx.conf").write_text(settings)
    with Live(*leaking, nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr") as server:
        wait_until(lambda: len(children_of(server.pid)) == 2)
        workers = children_of(server.pid)
        load = Load(folder / "socket", HTTP_REQUEST, b"all is well")
        profile = record_under_load(folder, server, load, "--children")
        assert children_of(server.pid) == workers
    rows = profile.report()["processes"]
    assert [row["pid"] for row in rows if row["heap_seen"]] == [server.pid, *workers]
    assert rows[1]["command"] == "nginx: worker process"


@pytest.mark.quick
def test_a_python_service(leaking, folder):
    with Live(*leaking, "/usr/bin/python3", "-c", PYTHON_SERVICE, folder / "socket") as server:
        record_under_load(folder, server, Load(folder / "socket", HTTP_REQUEST, b"all is well"))
