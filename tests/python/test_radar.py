"""Radar windows and thresholds against SciPy, the axes of the stages that move values, and the job for a profile."""

import h5py
import numpy as np
import pytest
from scipy import signal, stats

from support import ROOT, assert_close, attributes, framepipe, random_array, read_output, run_stages, write_dataset


@pytest.mark.parametrize(("points", "sidelobes"), [(2, 50), (64, 100), (4001, 60)])
def test_windows_with_given_sidelobes(tmp_path, points, sidelobes):
    for name, want in (
        ("chebyshev", signal.windows.chebwin(points, sidelobes)),
        ("taylor", signal.windows.taylor(points, 4, sidelobes)),
    ):
        got = run_stages(tmp_path, np.ones((1, 1, points)), [{"taper": {"window": name, "sidelobes": sidelobes}}])
        assert_close(got[0, 0], want, 1e-9)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("c8", 2)])
def test_complex_gain_names_its_unit(tmp_path, dtype, offset):
    x = random_array(2, 3, 40, dtype=dtype)
    gain = {"factor": ["1-2j", "0.5j", 3], "offset": offset, "along": "vector", "unit": "V"}
    assert_close(run_stages(tmp_path, x, [{"gain": gain}]), x * np.array([[1 - 2j], [0.5j], [3]]) + offset)
    assert attributes(tmp_path / "out.h5")["unit"] == "V"


@pytest.mark.parametrize(("looks", "pfa"), [(4, 1e-6), (2.5, 0.6), (300, 1e-3)])
def test_cfar_of_several_looks(tmp_path, looks, pfa):
    x = np.ones((1, 1, 60))
    x[..., 25] = np.nan
    cells = np.convolve(np.isfinite(x[0, 0]), [1] * 9 + [0] * 3 + [1] * 9, "same")
    got = run_stages(tmp_path, x, [{"cfar": {"train": [0, 9], "guard": [0, 1], "pfa": pfa, "looks": looks}}])
    assert_close(got, x / stats.f.isf(pfa, 2 * looks, 2 * looks * cells), 1e-9)


@pytest.mark.parametrize(
    ("stages", "start", "step", "unit"),
    [
        ([{"axis": {"speed": "0.1 m/ns"}}], 0.5, 0.1, "m"),
        ([{"axis": {"start": "-4 ns"}}], -4e-9, 2e-9, "s"),
        ([{"axis": {"start": "-90 deg", "step": "90 deg"}}], -np.pi / 2, np.pi / 2, "rad"),
        (["fft", {"axis": {"wavelength": "4 cm"}}], 0, 1e6, "m/s"),
        ([{"align": {"to": "4 ns"}}], -4e-9, 2e-9, "s"),
        ([{"regrid": {"step": "3 ns"}}], 1e-8, 3e-9, "s"),
        ([{"swap": {"roles": ["vector", "sample"]}}], 0, 2, "m"),
        ([{"axis": {"speed": 1e8}}, {"topography": {"elevation": [7, 9], "at": [0, 4]}}], 7.5, -0.1, "m"),
    ],
)
def test_axes_stay_true(tmp_path, stages, start, step, unit):
    run_stages(tmp_path, random_array(1, 2, 10), stages, sample_start="10 ns", sample_step="2 ns", vector_step=2)
    found = attributes(tmp_path / "out.h5")
    assert [found["sample_start"], found["sample_step"]] == pytest.approx([start, step], rel=1e-12, abs=0)
    assert found["sample_unit"] == unit


GRID = "{start: 1, stop: 2, count: 5}"


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["topography", "elevation=[1,2,3]"], "depths along sample, but that axis is in s"),
        (["axis", "speed=1", "topography", "elevation=[1,2]"], "2 elevations for 3 vectors"),
        (["axis", "speed=1", "topography", "elevation=[1,2]", "at=[0,3]"], "vector 2 lies at 4 m"),
        (["scan_convert", f"x={GRID}", f"z={GRID}"], "angles along vector, but that axis is in m"),
        (
            ["axis", "speed=1", "axis", "along=vector", "step=1deg", "scan_convert", f"x={GRID}", f"z={GRID}"],
            "0 to 2 deg",
        ),
        (
            ["axis", "speed=1", "axis", "along=vector", "step=5rad", "scan_convert", f"x={GRID}", f"z={GRID}"],
            "0 to 10 rad",
        ),
        (["regrid", "along=vector", "step=1", "coordinates=[1,3,2]"], "fall from 3 to 2 at point 2"),
        (["migrate", "speed=0.1"], "over 0.00045 m away, but the vectors are 2 m apart"),
        (["mix", "matrix=[[1,2,3],[1,2]]"], "3 in the first, and 2 in row 2"),
        (["axis", "along=vector", "speed=1"], "the vector axis is in 'm'"),
        (["cfar", "train=[0,2]", "guard=[0,0]", "pfa=0.1", "looks=2", "rank=0.5"], "either looks or rank"),
    ],
)
def test_geometry_that_does_not_fit_is_refused(tmp_path, stages, message):
    path = write_dataset(tmp_path / "in.h5", random_array(3, 10))
    axes = ["--set", "input.sample_rate=1000", "--set", "input.vector_step=2"]
    assert message in framepipe("apply", path, tmp_path / "out.h5", *stages, *axes, status=2).stderr


def test_a_profile_over_a_hill_shows_its_pipes_and_level_water(tmp_path):
    output = tmp_path / "out.h5"
    framepipe("run", ROOT / "configs/radar-hill.yaml", "-o", output, "--set", "output.plot=false")
    with h5py.File(output) as file:
        x, height = file["vector"][()], file["sample"][()]
    section = abs(signal.hilbert(np.nan_to_num(read_output(output)[0])))
    assert abs(height[height < 98][section[20:-20, height < 98].argmax(1)] - 97.5).max() < 0.1
    for place, level in ((2, 99.2), (6, 98.6), (9.5, 99.4)):
        near = section * (abs(x - place) < 1)[:, None] * (abs(height - level) < 0.5)
        i, j = np.unravel_index(near.argmax(), near.shape)
        assert abs(x[i] - place) < 0.2 and abs(height[j] - level) < 0.06
        assert near[abs(x - x[i]) > 0.4].max() < 0.2 * near.max(), "the hyperbola has not collapsed"
