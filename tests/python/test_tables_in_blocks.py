"""A table in the middle of a chain sees each value once, however the later stages have the array cut."""

import h5py
import numpy as np
import pytest

from support import assert_close, framepipe, random_array, run_stages

DETECT = {"detect": {"threshold": 3}}
STACKED = [{"split": {"size": 1900}}, {"correlate": {"reference": 0, "max_lag": 20}}, {"stack": {"along": "frame"}}]


def tables(path):
    with h5py.File(path) as file:
        groups = [group for group in file.values() if isinstance(group, h5py.Group)]
        return {column.name: column[()] for group in groups for column in group.values()}


@pytest.mark.parametrize(
    "stages",
    [
        ["stats", {"decimate": {"factor": 7}}, {"detect": {"threshold": 1}}, {"smooth": {"window": 9}}],
        ["detrend", DETECT, {"select": {"start": 11, "step": 3}}],
        [DETECT, {"psd": {"size": 128}}],
        ["stats", {"demean": {"method": "median"}}],
        ["stats", DETECT, *STACKED],
    ],
    ids=["filters", "after a statistic", "before a sum", "before several rounds", "before frames"],
)
def test_a_table_before_other_stages_needs_no_scratch_file(tmp_path, stages):
    x, axes = random_array(1, 3, 250_000), ("sample", "vector")
    x[0, 1, 5000:5400] = np.nan
    want = run_stages(tmp_path, x, stages, axes=axes, sample_rate=1000)
    want_tables = tables(tmp_path / "out.h5")
    assert_close(run_stages(tmp_path, x, stages, "--memory", "2M", axes=axes, sample_rate=1000), want)
    got_tables = tables(tmp_path / "out.h5")
    assert want_tables and got_tables.keys() == want_tables.keys()
    for name, column in want_tables.items():
        assert_close(got_tables[name], column)
    words = ("run", tmp_path / "config.yaml", tmp_path / "in.h5", "-o", tmp_path / "planned.h5")
    plan = framepipe(*words, "--memory", "2M", "--dry-run").stdout
    assert ", 1 block " not in plan.splitlines()[2] and "scratch file" not in plan
