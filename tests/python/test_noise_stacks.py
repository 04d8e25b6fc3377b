"""configs/fibre-stacks.yaml gives DASCore's correlations and dispersion image, and the ground's own velocities."""

import h5py
import numpy as np
import pytest
import yaml

from support import ROOT, assert_close, attributes, framepipe, read_output, write_config

CONFIG = ROOT / "configs/fibre-stacks.yaml"
DAYS = ("20250101T000000Z.h5", "20250102T000000Z.h5")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the job's outputs on fresh data with a gap, and in frames.h5 what its shared stages give."""
    root = tmp_path_factory.mktemp("stacks")
    framepipe("synth", "fibre-stacks", root / "data/fibre-stacks", "--seed", 7)
    (root / "data/fibre-stacks/part-1.h5").unlink()  # Five seconds.
    (root / "configs").mkdir()
    (root / "configs/job.yaml").write_text(CONFIG.read_text())
    framepipe("run", root / "configs/job.yaml")
    job = yaml.safe_load(CONFIG.read_text())
    framepipe(
        "run", write_config(root / "configs/shared.yaml", job["stages"], input=job["input"]), "-o", root / "frames.h5"
    )
    return root


def axes_of(path):
    with h5py.File(path) as file:
        return file["vector"][()], file["sample"][()]


def patch_of(dascore, values, distance, seconds):
    coords = {"distance": distance, "time": dascore.to_timedelta64(seconds - seconds[0])}
    return dascore.Patch(values.astype(float), coords=coords, dims=("distance", "time"))


def test_each_day_has_dascores_stack_of_its_own_frames(folder):
    dascore = pytest.importorskip("dascore")
    frames, (distance, seconds) = read_output(folder / "frames.h5"), axes_of(folder / "frames.h5")
    # Of the 13 frames before midnight, one is the gap.
    assert len(frames) == 23
    for day, own in zip(DAYS, (frames[:12], frames[12:]), strict=True):
        each = [patch_of(dascore, frame, distance, seconds).correlate(distance=distance) for frame in own]
        mean = np.mean([p.transpose("source_distance", "distance", "lag_time").data for p in each], 0)
        zero = np.flatnonzero(dascore.to_float(each[0].get_array("lag_time")) == 0)[0]
        assert_close(read_output(folder / "out/pairs" / day), mean[..., zero - 80 : zero + 81])
        assert attributes(folder / "out/pairs" / day)["stacked"] == len(own)


def test_the_image_is_dascores(folder):
    dascore = pytest.importorskip("dascore")
    pairs, image = (folder / "out" / name / DAYS[0] for name in ("pairs", "dispersion"))
    (distance, lags), (velocities, frequencies) = axes_of(pairs), axes_of(image)
    # DASCore takes its bins to be n / (n - 1) times as far apart as they are, and so the velocities as much faster.
    stretch = len(lags) / (len(lags) - 1)
    shot = patch_of(dascore, read_output(pairs)[0], distance, lags)
    want = shot.dispersion_phase_shift(stretch * velocities, approx_freq=(stretch * 2.5, stretch * 13.5))
    assert np.allclose(want.get_array("frequency"), stretch * frequencies)
    assert_close(read_output(image)[0], want.data, 1e-4)


@pytest.mark.parametrize("day", DAYS)
def test_the_ridge_follows_the_phase_velocity(folder, day):
    with h5py.File(next((folder / "data/fibre-stacks").iterdir())) as file:
        slowest, excess, corner = (file["truth"][name][0] for name in ("slowest", "excess", "corner"))
    velocities, frequencies = axes_of(folder / "out/dispersion" / day)
    ridge = velocities[read_output(folder / "out/dispersion" / day)[0].argmax(0)]
    assert np.median(abs(ridge / (slowest + excess * np.exp(-frequencies / corner)) - 1)) < 0.02
