"""Stages that can give no answer are refused, and a result with nothing in it earns a warning."""

import numpy as np
import pytest

from support import assert_close, framepipe, random_array, run_stages, write_config, write_recording

RATES = {"sample_rate": 1000, "vector_step": 2, "frame_rate": 50}
CFAR = {"cfar": {"train": [1, 8], "guard": [0, 2], "pfa": 1e-4}}
FAN = {"fk_filter": {"velocities": [300, 500, 1500, 2000]}}
GRID = {"x": {"start": -3, "stop": 3, "count": 5}, "z": {"start": 10, "stop": 90, "count": 9}, "pitch": 1}


def said(folder, x, stages, *flags, status=0):
    config = write_config(folder / "config.yaml", stages, input=RATES)
    recording = write_recording(folder / "in.h5", x)
    return framepipe("run", config, recording, "-o", folder / "out.h5", *flags, status=status).stderr


def ring(train, guard, **options):
    return {"cfar": {"train": train, "guard": guard, "pfa": 1e-3, **options}}


@pytest.mark.parametrize(
    "shape,dtype,stages,words",
    [
        ((1, 3, 99), "f4", [{"sta_lta": {"short": 5, "long": 100}}], "shorten long"),
        ((1, 3, 500), "f4", [{"sta_lta": {"short": 2, "long": 4, "along": "vector"}}], "shorten long"),
        ((1, 1, 500), "f4", [ring([4, 0], [1, 0])], "training"),
        ((1, 1, 500), "f4", [ring([4, 0], [1, 0], wrap=True)], "training"),
        ((1, 3, 500), "f4", [ring([4, 0], [1, 0])], "training"),
        ((1, 9, 4), "f4", [ring([0, 4], [0, 3])], "training"),
        ((1, 8, 200), "f4", ["db", CFAR], "decibels"),
        ((1, 8, 200), "f4", ["db", {"gain": {"factor": -2}}, {"smooth": {"window": 3}}, CFAR], "decibels"),
        ((1, 1, 500), "f4", [FAN], "one vector"),
        ((1, 50, 1), "f4", [FAN], "one sample"),
        ((1, 8, 500), "f4", [{"fk_filter": {"velocities": [3e5, 5e5, 4e6, 6e6]}}], "nothing would pass"),
        ((1, 8, 500), "f4", [{"fk_filter": {"velocities": [0.3, 0.5, 1.5, 2]}}], "nothing would pass"),
        ((1, 3, 500), "f4", ["mean_frequency"], "analytic"),
        ((1, 3, 500), "c8", [{"mean_frequency": {"along": "frame"}}], "2 points"),
        ((1, 3, 500), "f4", [{"psd": {"along": "frame"}}], "no spectrum"),
        ((1, 3, 500), "f4", [{"psd": {"size": 1}}], "at least 2"),
        ((1, 4, 200), "c8", [{"beamform": GRID}], "set carrier"),
        ((1, 4, 5), "f4", [{"beamform": GRID}], "echoes arrive"),
        ((1, 4, 200), "f4", [{"beamform": {**GRID, "x": {"start": 70, "stop": 80, "count": 5}}}], "aperture"),
    ],
    ids=str,
)
def test_refused(tmp_path, shape, dtype, stages, words):
    assert words in said(tmp_path, random_array(*shape, dtype=dtype), stages, status=2)
    assert not (tmp_path / "out.h5").exists()


def test_cfar_on_the_decibels_of_an_earlier_run(tmp_path):
    said(tmp_path, random_array(1, 8, 200), ["db"])
    config = write_config(tmp_path / "again.yaml", [CFAR])
    assert "decibels" in framepipe("run", config, tmp_path / "out.h5", "-o", tmp_path / "no.h5", status=2).stderr


def test_an_analytic_signal_needs_no_carrier(tmp_path):
    x = random_array(1, 4, 200)
    image = run_stages(tmp_path, x, ["analytic", {"beamform": GRID}], **RATES)
    assert_close(image.real, run_stages(tmp_path, x, [{"beamform": GRID}], **RATES), 1e-3)


def test_long_may_be_the_whole_line(tmp_path):
    result = run_stages(tmp_path, np.ones((1, 1, 100), "f4"), [{"sta_lta": {"short": 5, "long": 100}}])
    assert_close(result[0, 0], np.arange(100) == 99)


@pytest.mark.parametrize(
    "values,dtype,words",
    [
        ([0, -0.0], "float32", "is zero;"),
        ([0, 0], "int16", "is zero;"),
        ([np.nan] * 2, "float16", "is missing"),
        ([0, np.nan], "float64", "zero or missing"),
    ],
)
def test_empty_result(tmp_path, values, dtype, words):
    x = np.tile(np.float32(values), (1, 3, 50))
    assert words in said(tmp_path, x, [], "--set", f"output.dtype={dtype}")


def test_one_value_in_the_last_block_is_a_result(tmp_path):
    x = np.zeros((1, 4, 200000), "f4")
    x[0, -1, -1] = 1
    assert "warning" not in said(tmp_path, x, ["abs"], "--memory", "1M")
