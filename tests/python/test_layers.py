"""Includes run one way, as docs/architecture.md says."""

import re

import pytest

from support import ROOT

ALLOWED = {
    "include": set(),
    "base": set(),
    "io": {"base"},
    "kernels": {"base"},
    "pipeline": {"base", "include", "io", "kernels"},
    "app": {"base", "include", "io", "kernels", "pipeline"},
    "python": {"base", "include", "io", "kernels", "pipeline"},
}
FOREIGN = {
    "include": r"\w+[./]",  # Only the standard library.
    "base": "hdf5|cuda|yaml",
    "io": "cuda|yaml",
    "kernels": "hdf5|yaml",
    "pipeline": "hdf5|cuda",
    "app": "hdf5|cuda",
    "python": "hdf5|cuda|yaml",
}


@pytest.mark.parametrize("layer", ALLOWED)
def test_a_layer_includes_only_those_below_it(layer):
    sources = [path for path in (ROOT / layer).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert sources
    for source in sources:
        text = source.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) <= ALLOWED[layer] | {layer}, source
        assert not re.search(rf"#include <({FOREIGN[layer]})", text), source


@pytest.mark.parametrize("layer", sorted(set(ALLOWED) - {"app"}))
def test_only_the_command_names_flags_and_handles_signals(layer):
    for source in *(ROOT / layer).rglob("*.c*"), *(ROOT / layer).rglob("*.hpp"):
        text = source.read_text()
        assert not re.search(
            r'"[^"\n]*--(memory|overwrite|resume|backend|device|scratch|shard|report|set|verify)', text
        ), source
        assert not re.search(r"\b(sigaction|std::signal|setlocale|locale::global)\(", text), source


def test_no_two_headers_define_one_class():
    """The linker would silently give both the members of one."""
    seen = {}
    for header in (path for layer in ALLOWED for path in (ROOT / layer).rglob("*.hpp")):
        text = header.read_text()
        space = re.search(r"^namespace ([\w:]+)", text, re.MULTILINE)
        for name in re.findall(r"^(?:struct|class) (\w+)(?: final)?(?: : [^{]*)? \{", text, re.MULTILINE):
            assert seen.setdefault((space and space[1], name), header) == header, name
    assert seen
