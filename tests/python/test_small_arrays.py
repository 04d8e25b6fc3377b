"""Shapes so small that their strides pass for those of another layout."""

import numpy as np
import pytest
import scipy.signal

from support import assert_close, random_array, run_stages


@pytest.mark.parametrize("vectors", [2, 17])
def test_all_pairs_of_one_frame_with_a_gap(tmp_path, vectors):
    x = random_array(1, vectors, 9)
    x[0, 0, 3] = (x[0, 0, 2] + x[0, 0, 4]) / 2
    want = [[np.correlate(np.pad(vector, 2), source) for vector in x[0]] for source in x[0]]
    x[0, 0, 3] = np.nan
    assert_close(run_stages(tmp_path, x, [{"correlate_all": {"max_lag": 2}}]), want)


@pytest.mark.parametrize(("shape", "axis"), [((1, 4, 5), 2), ((1, 6, 3), 2), ((3, 3, 2), 1), ((2, 6, 4), 1)])
def test_recursive_sta_lta_keeps_its_lines_apart(tmp_path, shape, axis):
    x = random_array(*shape, dtype="f8")
    short, long = (scipy.signal.lfilter([1 / n], [1, 1 / n - 1], x**2, axis) for n in (2, 3))
    options = {"short": 2, "long": 3, "method": "recursive", "along": ("frame", "vector", "sample")[axis]}
    assert_close(run_stages(tmp_path, x, [{"sta_lta": options}]), short / long * (np.indices(shape)[axis] >= 2), 1e-9)
