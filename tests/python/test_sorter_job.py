"""configs/electrodes-sorter.yaml, beside SpikeInterface's chain."""

import json
import shutil

import numpy as np
import pytest
from scipy import signal

from support import ROOT, assert_close, framepipe, read_output, relative_error, run_stages


@pytest.fixture(scope="module")
def spikeinterface():
    return pytest.importorskip("spikeinterface.preprocessing")


def test_the_job_agrees_with_spikeinterface(tmp_path, spikeinterface):
    from spikeinterface.extractors import read_spikeglx

    framepipe("synth", "electrodes-sorter", tmp_path / "data/electrodes-sorter", "--seed", 7)
    (tmp_path / "configs").mkdir()
    framepipe("run", shutil.copy(ROOT / "configs/electrodes-sorter.yaml", tmp_path / "configs"))
    [samples], [table], [slow] = (list(tmp_path.glob(f"out/*.{suffix}")) for suffix in ("bin", "csv", "h5"))
    assert table.read_text().split() == ["frame,vector", "0,9", "0,23"]

    raw = read_spikeglx(tmp_path / "data/electrodes-sorter", stream_id="imec0.ap")
    scaled = spikeinterface.scale_to_uV(raw)
    fast = spikeinterface.phase_shift(spikeinterface.highpass_filter(scaled, 300, filter_order=3))
    mended = spikeinterface.interpolate_bad_channels(fast, raw.channel_ids[[9, 23]], sigma_um=20, p=1.3)
    shanks = [list(part.channel_ids) for part in raw.split_by("group").values()]
    want = spikeinterface.common_reference(mended, groups=shanks).get_traces()
    # Its transform wraps around at the ends, and moves the rounding noise just below Nyquist too.
    inner = slice(300, -300)
    assert_close(0.25 * np.fromfile(samples, "i2").reshape(want.shape)[inner], want[inner], 0.02)
    decimated = signal.resample_poly(scaled.get_traces(), 1, 12)
    assert_close(1e6 * read_output(slow)[0].T[25:-25], decimated[25:-25], 1e-3)

    probe = json.loads(samples.with_suffix(".bin.probe.json").read_text())
    assert np.array_equal(np.c_[probe["xc"], probe["yc"]] - [27, 0], raw.get_channel_locations())
    assert probe["kcoords"] == raw.get_channel_groups().tolist()


def test_shift_differs_from_phase_shift_only_near_nyquist(tmp_path, spikeinterface):
    from spikeinterface.core import NumpyRecording

    x, lags = np.random.default_rng(0).standard_normal((1, 12, 8000)), np.arange(12) / 13
    theirs = spikeinterface.phase_shift(NumpyRecording(x[0].T, 30000), inter_sample_shift=lags).get_traces().T
    ours = run_stages(tmp_path, x, [{"shift": {"by": lags}}])[0]
    assert 0.1 < relative_error(ours, theirs) < 0.15
    below = [np.fft.rfft(each * signal.get_window("hann", 8000))[:, :3200] for each in (ours, theirs)]
    assert_close(*below, 1e-5)
