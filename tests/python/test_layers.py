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
}
FOREIGN = {
    "include": r"\w+[./]",  # Only the standard library.
    "base": "hdf5|cuda|yaml",
    "io": "cuda|yaml",
    "kernels": "hdf5|yaml",
    "pipeline": "hdf5|cuda",
    "app": "hdf5|cuda",
}


@pytest.mark.parametrize("layer", ALLOWED)
def test_a_layer_includes_only_those_below_it(layer):
    sources = [path for path in (ROOT / layer).rglob("*") if path.is_file()]
    assert sources
    for source in sources:
        text = source.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) <= ALLOWED[layer] | {layer}, source
        assert not re.search(rf"#include <({FOREIGN[layer]})", text), source


@pytest.mark.parametrize("layer", sorted(set(ALLOWED) - {"app"}))
def test_only_the_command_names_flags_and_handles_signals(layer):
    for source in (ROOT / layer).rglob("*.*"):
        text = source.read_text()
        assert not re.search(
            r'"[^"\n]*--(memory|overwrite|resume|backend|device|scratch|shard|report|set|verify)', text
        ), source
        assert not re.search(r"\b(sigaction|std::signal|setlocale|locale::global)\(", text), source
