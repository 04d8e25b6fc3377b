"""Includes run one way, as docs/architecture.md says."""

import re

import pytest

from support import ROOT

ALLOWED = {
    "base": set(),
    "io": {"base"},
    "kernels": {"base"},
    "pipeline": {"base", "io", "kernels"},
    "app": {"base", "io", "kernels", "pipeline"},
}
FOREIGN = {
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
