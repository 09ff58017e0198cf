"""record --listen. Every request here goes to a listener that the test itself started."""

import contextlib
import gzip
import http.client
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import CAIRN, TIMEOUT_SECONDS, Profile, cairn, run
from live import Live, LiveRecording, wait_until
from machine import require

SITE = "marked_site"
LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 16


class Server(LiveRecording):
    def __init__(self, folder, *command, flags=(), **options):
        super().__init__(folder, *command, flags=("-q", "--listen", 0, *flags), **options)
        self.folder = Path(folder)
        self.url, port = self.expect(r"(http://127\.0\.0\.1:(\d+)/debug/pprof/)\n").groups()
        self.port = int(port)

    def ask(self, page, method="GET", **options):
        """Sends a request, and returns the connection."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=TIMEOUT_SECONDS)
        connection.request(method, page if page[:1] == "/" else f"/debug/pprof/{page}", **options)
        return connection

    def get(self, page, method="GET", **options):
        with contextlib.closing(self.ask(page, method, **options)) as connection:
            reply = connection.getresponse()
            return reply, reply.read()

    def fetch(self, page):
        reply, body = self.get(page)
        assert reply.status == 200, body
        (self.folder / "fetched.pb.gz").write_bytes(body)
        return Profile(self.folder / "fetched.pb.gz")

    def connect(self):
        return socket.create_connection((LOOPBACK, self.port), TIMEOUT_SECONDS)

    def pprof(self, page, *options):
        """By function, the cumulative cost that Go's pprof shows; and all its text."""
        words = ["env", f"PPROF_TMPDIR={self.folder}", "go", "tool", "pprof", "-top"]
        text = run(*words, "-nodefraction=0", *options, self.url + page).stdout
        rows = re.findall(r"^ *\S+ +\S+% +\S+% +(-?[\d.]+)\S* +\S+% +(\S+)", text, re.M)
        return {name: float(cost) for cost, name in rows}, text


@pytest.fixture(scope="module")
def idle(puppet, tmp_path_factory):
    script = ["hold", 1000, "churn", 50, "fork", "hold 77", "say", "wait"]
    with Server(tmp_path_factory.mktemp("idle"), puppet, *script) as server:
        server.program, _ = server.pids()
        yield server


def test_text_labels_do_not_grow_with_the_threads(tmp_path):
    """Pyroscope makes a series for each set of them."""
    script = """
import ctypes, sys, threading
def work(number):
    libc = ctypes.CDLL(None)
    libc.prctl(15, b"pool-7-job-%d" % number)
    libc.malloc(100)
    named.wait()
    sys.stdin.read() if number == 0 else ended.wait()
    ended.set()
named, ended = threading.Barrier(13), threading.Event()
for number in range(12):
    threading.Thread(target=work, args=[number]).start()
named.wait()
print("all named", file=sys.stderr, flush=True)
"""
    with Server(tmp_path, sys.executable, "-c", script) as server:
        server.expect("all named\n")
        text = run(
            "go", "tool", "pprof", "-raw", "-symbolize=none", server.fetch("heap").path
        ).stdout
    assert len(set(re.findall(r"tid:\[(\d+)", text))) == 13
    text_labels = set(re.findall(r"^ +(process:.*)", text, re.M))
    assert len(text_labels) <= 2 and not any("id:" in labels for labels in text_labels), text_labels
    assert "thread:[pool-N-job-N]" in text


def test_heap_and_allocs_differ_in_what_is_shown_first(idle):
    costs, text = idle.pprof("heap", "-unit=B")
    assert (costs[SITE], "Type: inuse_space" in text) == (1000, True)
    costs, text = idle.pprof("allocs", "-unit=B")
    assert (costs[SITE], "Type: alloc_space" in text) == (1000 + 50 * 24 + 77, True)
    assert idle.pprof("heap?gc=1", "-inuse_objects")[0][SITE] == 1


@pytest.mark.quick
@pytest.mark.parametrize(
    ("page", "status"),
    [
        ("", 200),
        ("/debug/pprof", 301),
        ("goroutine", 404),
        ("/metrics", 404),
        ("heap?seconds=0", 400),
        ("allocs?seconds=soon", 400),
        ("heap?seconds=-1", 400),
        ("heap?debug=1", 400),
        ("profile?seconds=601", 400),
        ("profile?seconds=99999999999999999999999", 400),
    ],
)
def test_status(idle, page, status):
    reply, _ = idle.get(page)
    assert reply.status == status
    assert (reply.getheader("X-Go-Pprof") == "1") == (status >= 400)


def test_large_requests_are_refused(idle):
    assert idle.get("heap", "POST")[0].status == 405
    with contextlib.suppress(ConnectionError):  # it may close before all has been sent
        assert idle.get("heap", headers={"Cookie": "x" * 20000})[0].status == 431
    assert idle.get("heap", "HEAD")[0].status == 200


def test_the_program_has_no_socket(idle):
    links = [str(path.readlink()) for path in Path(f"/proc/{idle.program}/fd").iterdir()]
    assert not [link for link in links if "socket" in link]


def test_port_in_use_is_told_before_the_program_starts(idle, tmp_path):
    result = cairn("record", "--listen", idle.port, "echo", "ran", status=125, cwd=tmp_path)
    assert f"127.0.0.1:{idle.port}: Address already in use; choose another port" in result.stderr
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_seconds_gives_the_change(tmp_path):
    """It keeps giving back the blocks of one function, and taking twice as much in another."""
    script = "import sys, select\nold = [bytearray(50000) for _ in range(3000)]\nprint('ready')\n"
    script += "new = []\nwhile not select.select([0], [], [], 0.05)[0]:\n"
    script += "    old.pop(); new.append(bytes(100000))\n"
    with Server(tmp_path, "/usr/bin/python3", "-uc", script, flags=["--cpu", "off"]) as server:
        server.expect("ready")
        _, text = server.pprof("heap?seconds=1", "-unit=B")
        own = sorted(int(cost) for cost in re.findall(r"^ *(-?\d+)B ", text, re.M))
        assert own[0] <= -50000 and own[-1] == pytest.approx(-2 * own[0], abs=210000)
        assert own[-1] < 3000 * 50000 and "Duration: " in text
        assert server.get("profile")[0].status == 500


def test_stalled_clients_hold_up_neither_the_program_nor_the_end(puppet, tmp_path):
    with Server(tmp_path, puppet, "wait", "churn", 200000) as server, contextlib.ExitStack() as all:
        all.callback(server.ask("profile?seconds=600").close)
        for _ in range(MAX_CONNECTIONS + 4):
            all.enter_context(server.connect()).sendall(b"GET /debug/pprof/heap HTT")
        server.send()
        server.finish()
    assert server.profile.total("allocs", SITE) == 200000


def test_clients_that_leave_or_dawdle_lose_their_place(idle):
    for _ in range(2 * MAX_CONNECTIONS):
        idle.ask("profile?seconds=600").close()

    def is_served():
        with contextlib.suppress(ConnectionError):
            return idle.get("")[0].status == 200

    wait_until(is_served)
    with idle.connect() as client, contextlib.suppress(ConnectionError):
        client.sendall(b"GET /debug/pprof/heap HTTP/1.1\r\nCookie: ")
        client.settimeout(1)
        for _ in range(TIMEOUT_SECONDS):
            with contextlib.suppress(TimeoutError):
                if not client.recv(1):
                    return
            client.sendall(b"x")
        pytest.fail("the connection was never closed")


@pytest.mark.parametrize("flags", [["--listen", a] for a in ("http", "65536", "::1:80", "a:", "")])
def test_bad_addresses(flags):
    assert "--listen takes a port" in cairn("record", *flags, "true", status=2).stderr


def test_other_addresses_get_a_warning(tmp_path):
    alone = ["unshare", "--map-root-user", "--net"]  # where nothing can reach it
    require("namespaces", *alone[1:])
    result = run(*alone, CAIRN, "record", "-q", "--listen", "0.0.0.0:6060", "true", cwd=tmp_path)
    assert "0.0.0.0:6060 is not loopback" in result.stderr


def test_redis_under_load(tmp_path):
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "socket"
        redis = [
            "redis-server",
            "--port",
            0,
            "--unixsocket",
            path,
            "--save",
            "",
            "--logfile",
            "log",
        ]
        load = ["redis-benchmark", "-s", path, "-l", "-c", 4, "-r", 20000, "-d", 200, "-t", "set"]
        flags = ["--sample-bytes", "4K", "--max-samples", 50, "--max-bytes", "16K"]
        with Server(tmp_path, *redis, flags=flags, cwd=folder) as server:

            def count_keys():
                return int(run("redis-cli", "-s", path, "dbsize", status=None).stdout or 0)

            wait_until(lambda: "PONG" in run("redis-cli", "-s", path, "ping", status=None).stdout)
            with Live(*load, stdout=subprocess.DEVNULL):
                wait_until(lambda: count_keys() > 5000)
                cpu, _ = server.pprof("profile?seconds=1")
                heap, _ = server.pprof("heap", "-unit=B")
            assert cpu["aeMain"] > 0
            assert heap["readQueryFromClient"] > 5000 * 200
            allocs = server.fetch("allocs")
            assert len(gzip.decompress(allocs.path.read_bytes())) <= 16 << 10
            assert len(allocs.stacks("bytes")) <= 50
            run("redis-cli", "-s", path, "shutdown", "nosave")
            server.finish()
    assert server.profile.report()["lost_events"] == 0
