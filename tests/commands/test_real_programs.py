"""Real programs print the same and end the same under `cairn record`, and are seen whole."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import CAIRN, TIMEOUT_SECONDS, Profile, record, run


def allocating_images(profile):
    """Counts, by name, the process images in which allocations were seen."""
    report = profile.report()
    assert report["lost_events"] == 0
    assert report["peak_bytes"] > 0
    return Counter(row["name"] for row in report["processes"] if row["allocations"] > 0)


@pytest.fixture
def compare(tmp_path):
    """Runs a command alone and recorded, each in a new folder that holds `files`.

    Gives its stdout and the images that allocated.
    """

    def run_both(*command, files=None, **options):
        for name in ("alone", "recorded"):
            (tmp_path / name).mkdir()
            for file, text in (files or {}).items():
                (tmp_path / name / file).write_text(text)
        alone = run(*command, cwd=tmp_path / "alone", **options)
        profile = record(tmp_path, *command, flags=["-q"], cwd=tmp_path / "recorded", **options)
        assert profile.recording.stdout == alone.stdout
        assert profile.recording.stderr == alone.stderr
        return alone.stdout, allocating_images(profile)

    return run_both


@pytest.mark.quick
def test_bash_script(compare):
    script = r"""
        trap 'echo caught' USR1
        read -r greeting; echo "$greeting"
        seq 1000 | sort -rn | sed -n 1p
        cat <(echo substituted) - <<< here
        (exit 7) & wait $!; echo "job $?"
        exec 3> file; echo "descriptor $(echo three)" >&3; exec 3>&-; cat file
        kill -USR1 $$
        echo complaint >&2
        exit 3
    """
    output, images = compare("bash", "-c", script, input="hello\n", status=3)
    assert output == "hello\n1000\nsubstituted\nhere\njob 7\ndescriptor three\ncaught\n"
    assert images >= Counter(bash=1, seq=1, sort=1, sed=1, cat=2)


def test_git(compare):
    script = """
        git init -q -b main first; cd first
        for i in 1 2 3; do seq $((i * 500)) > numbers; git add .; git commit -qm "Step $i"; done
        git gc -q
        git clone -q --no-local . ../second; cd ../second
        git fsck; git log --stat; git grep -c 99
    """
    identity = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": "2020-01-01T00:00:00Z"}
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_{key}": value for key, value in identity.items()}
    output, images = compare("sh", "-ec", script, env=environment)
    assert "Step 3" in output
    assert images["git"] >= 12


def test_parallel_make_with_gcc(compare, tmp_path):
    parts = range(8)
    files = {f"part{i}.c": f"int part{i}(void) {{ return {i}; }}\n" for i in parts}
    files["main.c"] = (
        "#include <stdio.h>\n"
        + "".join(f"int part{i}(void);\n" for i in parts)
        + f'int main(void) {{ printf("%d\\n", {" + ".join(f"part{i}()" for i in parts)}); }}\n'
    )
    files["Makefile"] = "CC = gcc\nrun: main\n\t./main\nmain: $(patsubst %.c,%.o,$(wildcard *.c))\n"
    # Without the rest of the environment, which may hold an outer make's flags.
    output, images = compare("make", "-s", "-j8", files=files, env={"PATH": os.defpath})
    assert output == "28\n"
    assert (tmp_path / "recorded/main").read_bytes() == (tmp_path / "alone/main").read_bytes()
    assert (images["cc1"], images["as"], images["main"]) == (9, 9, 1)
    assert images >= Counter(make=1, gcc=10, collect2=1, ld=1)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_python_multiprocessing(compare, method):
    script = """
import multiprocessing, sys

def work(number, results):
    results.put(len(bytearray(number << 20)) >> 20)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    results = context.Queue()
    workers = [context.Process(target=work, args=(n, results)) for n in (1, 2, 3)]
    for worker in workers:
        worker.start()
    print(sorted(results.get() for _ in workers))
    for worker in workers:
        worker.join()
    print([worker.exitcode for worker in workers])
"""
    output, images = compare(sys.executable, "work.py", method, files={"work.py": script})
    assert output == "[1, 2, 3]\n[0, 0, 0]\n"
    assert images[Path(sys.executable).name] >= 4


def test_node(compare):
    script = """
        const { Worker } = require('worker_threads');
        const rows = Array.from({ length: 50000 }, (_, id) => ({ id }));
        const packed = require('zlib').gzipSync(JSON.stringify(rows));
        console.log(JSON.parse(require('zlib').gunzipSync(packed)).length);
        console.log(require('child_process').execFileSync('seq', ['2']).toString().trim());
        new Worker('require("worker_threads").parentPort.postMessage(6 * 7)', { eval: true })
            .on('message', answer => { console.log(String(answer)); process.exitCode = 4; });
    """
    output, images = compare("node", "-e", script, status=4)
    assert output == "50000\n1\n2\n42\n"
    assert images >= Counter(node=1, seq=1)


def test_java(compare):
    source = """
        import java.util.stream.IntStream;

        public class Sum {
            public static void main(String[] arguments) throws Exception {
                System.out.println(
                    IntStream.range(0, 200000).parallel().mapToObj(Integer::toString)
                        .mapToInt(String::length).sum());
                try {
                    System.out.println(System.getProperty("absent").length());
                } catch (NullPointerException expected) {
                    System.out.println("caught");
                }
                System.gc();
                new ProcessBuilder("seq", "1").inheritIO().start().waitFor();
            }
        }
    """
    output, images = compare("java", "-Xmx256m", "Sum.java", files={"Sum.java": source})
    assert output == "1088890\ncaught\n1\n"
    assert images >= Counter(java=1, seq=1)


def test_rustc(compare):
    source = """
        fn main() {
            let squares = std::thread::spawn(|| (1..5).map(|n| n * n).collect::<Vec<u32>>());
            println!("{:?}", squares.join().unwrap());
        }
    """
    script = "rustc -O squares.rs && ./squares"
    output, images = compare("sh", "-c", script, files={"squares.rs": source})
    assert output == "[1, 4, 9, 16]\n"
    assert images >= Counter(rustc=1, cc=1, squares=1)


def serve_redis(*launcher):
    """Loads a new Redis, makes it fork to save, and stops it. Gives its replies and status."""
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder) / "socket"

        def ask(*words, **options):
            return run("redis-cli", "-s", socket, *words, **options).stdout

        def wait_for(reply, *words):
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while reply not in ask(*words, status=None):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)

        command = [*launcher, "redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        try:
            wait_for("PONG", "ping")
            run("redis-benchmark", "-s", socket, "-q", "-n", 20000, "-c", 8, "-t", "incr,lpush")
            replies = [ask("get", "counter:__rand_int__"), ask("llen", "mylist"), ask("bgsave")]
            wait_for("rdb_bgsave_in_progress:0", "info", "persistence")
            assert (Path(folder) / "dump.rdb").exists()
            ask("shutdown", "nosave")
            return replies, server.wait(TIMEOUT_SECONDS)
        finally:
            server.terminate()
            server.wait(TIMEOUT_SECONDS)


def test_redis_under_load(tmp_path):
    profile = Profile(tmp_path / "redis.cairn")
    expected = (["20000\n", "20000\n", "Background saving started\n"], 0)
    assert serve_redis() == expected
    assert serve_redis(CAIRN, "record", "-q", "-o", profile.path, "--") == expected
    assert allocating_images(profile).total() == 2  # the server, and the child that saved
    server = profile.report()["processes"][0]
    assert server["name"] == "redis-server"
    assert server["allocations"] > 40000
