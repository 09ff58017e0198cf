"""Records the corpus under another kernel, and brings the results out through its console."""

import base64

from harness import Profile, run
from test_corpus import check_totals

# For any sh, in a folder that it may write to. Each case leaves NAME.out, .err, .status and .cairn.
PROLOGUE = """
ulimit -c 0
try() {
    name=$1; shift
    echo "running $name"
    timeout -s KILL 600 "$@" >$name.out 2>$name.err </dev/null
    echo $? >$name.status
}
record() {
    name=$1; shift
    try $name cairn record -q -o $name.cairn "$@"
}
"""
EPILOGUE = """
echo '<results>'; tar cf - . | base64; echo '</results>'
"""


def script(programs, more=""):
    """`programs` maps names to paths in the guest."""
    lines = [f"try {name}.alone {path}; record {name} -- {path}" for name, path in programs.items()]
    return "\n".join([PROLOGUE, *lines, more, EPILOGUE])


class Results:
    def __init__(self, console, folder):
        assert "</results>" in console, console[-4000:]
        packed = base64.b64decode(console.partition("<results>")[2].partition("</results>")[0])
        (folder / "results.tar").write_bytes(packed)
        run("tar", "--extract", "--touch", "--file", "results.tar", cwd=folder)
        self.folder = folder

    def read(self, name):
        return (self.folder / name).read_text()

    def profile(self, name, status=0):
        assert int(self.read(f"{name}.status")) == status, self.read(f"{name}.err")
        return Profile(self.folder / f"{name}.cairn")

    def check(self, program):
        """As test_corpus.py does."""
        name, status = program.name, int(program.expected.get("exit", 0))
        assert int(self.read(f"{name}.alone.status")) == status, self.read(f"{name}.alone.err")
        profile = self.profile(name, status)
        output, alone = self.read(f"{name}.out"), self.read(f"{name}.alone.out")
        assert output == alone, (output, alone)
        report = profile.report()
        assert report["lost_events"] == 0, report["warnings"]
        check_totals(profile, program.expected)
