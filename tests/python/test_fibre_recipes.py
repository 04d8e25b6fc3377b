"""The fibre page's recipes hold on data that is less kind than the examples."""

import csv

import numpy as np
import pytest

from support import ROOT, framepipe, read_output, relative_error, settings, write_dataset

NO_PICTURE = settings("output", plot=False, sync=False)


def test_a_slow_wave_leaves_the_virtual_shot_as_it_is(tmp_path):
    noise = read_output(ROOT / "data/fibre-noise.h5")[0].astype("f4")
    swell = 20 * noise.std() * np.sin(2 * np.pi * 0.13 * np.arange(noise.shape[1]) / 50)
    shots = []
    for name, values in (("calm", noise), ("rough", noise + swell)):
        path, output = write_dataset(tmp_path / f"{name}.h5", values), tmp_path / f"{name}-shot.h5"
        framepipe(
            "run",
            ROOT / "configs/fibre-noise.yaml",
            path,
            "-o",
            output,
            *settings("input", sample_rate=50),
            *NO_PICTURE,
        )
        shots.append(read_output(output))
    assert relative_error(*shots) < 0.03


@pytest.mark.parametrize("continuous", [True, False])
def test_the_catalogue_of_an_archive(tmp_path, continuous):
    """Six files of a second each, with a minute lost after the third and the fifth."""
    zero, starts = np.datetime64("2024-05-01T12:00:00", "ns"), [0, 1, 2, 63, 64, 125]
    expected = []
    for i, second in enumerate(starts):
        values = np.zeros((3, 100), "f4")
        values[i % 3, 10 + i] = 5
        about = settings("input", sample_rate=100, vector_step=4, start_time=str(zero + np.timedelta64(second, "s")))
        framepipe(
            "apply", write_dataset(tmp_path / f"{i}.h5", values), tmp_path / f"raw/{i + 8}.h5", *about, *NO_PICTURE
        )
        expected.append((zero + np.timedelta64(1000 * second + 10 * (10 + i), "ms"), 4 * (i % 3)))
    flags = [*settings("input", continuous=continuous), *settings("output", tables=f"{tmp_path}/out/"), *NO_PICTURE]
    framepipe("apply", tmp_path / "raw", tmp_path / "out/{stem}.h5", "detect", "threshold=1", *flags)
    rows = [row for path in tmp_path.glob("out/*.csv") for row in csv.DictReader(path.read_text().splitlines())]
    assert sorted((np.datetime64(row["time"][:-1]), float(row["position"])) for row in rows) == expected
