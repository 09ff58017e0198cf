"""cairn graph, as Graphviz and an XML parser read it."""

import json
import os
import xml.etree.ElementTree as ET

import pytest

from harness import ROOT, cairn, compile_program, record, run

SOURCE = ROOT / "tests" / "fixtures" / "source" / "shop.c"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    return record(folder, compile_program(SOURCE, folder / "shop"), flags=("--cpu", "off")).path


def read_graph(profile, *options):
    """Maps names to the rest of their labels, and pairs of names to a label and a style."""
    graph = json.loads(run("dot", "-Tjson0", input=cairn("graph", *options, profile).stdout).stdout)
    labels = [node["label"].split("\\n") for node in graph.get("objects", [])]
    edges = {
        (labels[edge["tail"]][0], labels[edge["head"]][0]): (
            edge["label"].strip(),
            edge.get("style", "solid"),
        )
        for edge in graph.get("edges", [])
    }
    return {label[0]: label[1:] for label in labels}, edges


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.quick
def test_nodes_and_edges_have_their_costs(profile):
    nodes, edges = read_graph(profile)
    assert nodes["stock"] == ["21.9 KiB (100%)", "self 19.5 KiB (89.3%)"]
    assert nodes["descend"] == ["self 400 B (1.8%)"]
    assert edges["stock", "label"] == ("2.0 KiB", "solid")
    assert read_graph(profile, "--metric", "allocs")[1]["stock", "descend"] == ("4", "solid")
    assert "xmalloc" not in nodes
    assert "xmalloc" in read_graph(profile, "--keep-wrappers")[0]


def test_edges_through_pruned_nodes_are_dotted(profile):
    assert read_graph(profile, "-n", 3)[1] == {
        ("main", "stock"): ("21.9 KiB", "dotted"),
        ("stock", "label"): ("2.0 KiB", "solid"),
    }
    assert "descend" not in read_graph(profile, "--threshold", 5)[0]
    assert "1 other place (self 400 B)" in cairn("graph", "--threshold", 5, profile).stdout
    assert read_graph(profile, "--metric", "mapped") == ({}, {})


@pytest.mark.parametrize(
    ("ending", "start"),
    [("svg", b"<?xml"), ("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("dot", b"digraph")],
)
def test_the_ending_gives_the_format(profile, tmp_path, ending, start):
    name = f"-a $(touch b); c.{ending}"
    cairn("graph", "-o", name, profile, cwd=tmp_path)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_failures_name_their_cause_and_keep_the_old_file(profile, tmp_path):
    def graph(name, status):
        environment = {**os.environ, "PATH": str(tmp_path)}
        return cairn("graph", "-o", name, profile, status=status, cwd=tmp_path, env=environment)

    (tmp_path / "old.svg").write_text("old")
    assert "install the package graphviz" in graph("old.svg", 1).stderr
    graph("needs-no-graphviz.dot", 0)
    assert ".svg, .pdf, .png or .dot" in graph("picture.bmp", 2).stderr
    write_script(tmp_path / "dot", "echo half; echo 'Error: out of ink' >&2; exit 1")
    assert "out of ink" in graph("old.svg", 1).stderr
    assert (tmp_path / "old.svg").read_text() == "old"


def test_open_hands_the_file_to_a_viewer(profile, tmp_path):
    os.mkfifo(tmp_path / "shown")
    reader = os.open(tmp_path / "shown", os.O_RDWR)
    viewer = write_script(tmp_path / "my viewer", 'printf %s "$*" > shown')
    cairn("graph", "--open", profile, cwd=tmp_path, env={**os.environ, "BROWSER": str(viewer)})
    assert os.read(reader, 4096).decode() == str(tmp_path.resolve() / "cairn-graph.svg")
    os.close(reader)

    absent = {**os.environ, "BROWSER": str(tmp_path / "absent")}
    result = cairn("graph", "--open", profile, cwd=tmp_path, env=absent, status=1)
    assert "cairn-graph.svg yourself" in result.stderr


def test_names_stay_text(tmp_path):
    names = {
        "stock": ('"];x[a="\\N\\', '"];x[a="\\N\\'),
        "descend": ("<b>&lt;&x;&#1;]]>--", "<b>&lt;&x;&#1;]]>--"),
        "open_shop": ("\x1b[1m\n\udcff\uffffé", r"\x1b[1m\x0a\xff\xef\xbf\xbfé"),
        "main": ("m" * 40_000, "m" * 55 + "…"),
    }
    program = compile_program(SOURCE, tmp_path / 'a"&b;\\', "-g0")
    run("objcopy", *(f"--redefine-sym={old}={new}" for old, (new, _) in names.items()), program)
    profile = record(tmp_path, program, flags=("--cpu", "off"))
    result = cairn("graph", "--format", "svg", profile.path)
    picture = ET.fromstring(result.stdout)
    texts = [text.text for text in picture.iter(f"{SVG}text")]
    assert {shown for _, shown in names.values()} <= set(texts)
    assert any('a"&b;\\' in text for text in texts)
    tooltips = [a.get("{http://www.w3.org/1999/xlink}title") for a in picture.iter(f"{SVG}a")]
    assert any(tip.replace("\u2060", "").startswith(names["descend"][0]) for tip in tooltips)
