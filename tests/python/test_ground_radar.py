"""GSSI's DZT, pulseEKKO's DT1 and MALA's RD3 and RD7."""

import numpy as np
import pytest

from containers import counts, dt1, dzt, mala, refusal, values_of
from support import info, settings


def without_marks(x):
    return x[..., [2, 2, *range(2, x.shape[-1])]]


@pytest.mark.parametrize(("dtype", "zero", "blocks"), [("u1", 128, 1024), ("u2", 32768, 1024), ("i4", 0, 3)])
def test_dzt(tmp_path, dtype, zero, blocks):
    x = counts(9, 1, 16).astype(dtype)
    path, want = dzt(tmp_path / "a.DZT", x, blocks=blocks), without_marks(x[:, 0].astype(float) - zero)
    assert np.array_equal(values_of(path)[0], want)
    assert np.array_equal(values_of(path, "select", "start=1", "stop=2")[0], want[:, 1:2])
    about = info(path)
    assert (about["sample_step"], about["vector_step"]) == pytest.approx((3e-9, 1 / 33.3), rel=1e-12, abs=0)
    assert about["start_time"].startswith("2024-02-29T23:59:58.0")


def test_dzt_channels_are_frames_unless_their_ranges_differ(tmp_path):
    x = counts(9, 2, 16).astype("i4")
    path = dzt(tmp_path / "a.dzt", x, ranges=(48, 48))
    assert np.array_equal(values_of(path), without_marks(x).swapaxes(0, 1))
    dzt(path, x, ranges=(48, 96))
    assert np.array_equal(values_of(path)[0], without_marks(x[:, 0])) and "first of 2" in info(path)["notes"][0]
    assert np.array_equal(values_of(path, dataset="channel2")[0], without_marks(x[:, 1]))
    assert info(path, *settings("input", dataset="channel2"))["sample_step"] == pytest.approx(6e-9, abs=0)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_dt1(tmp_path, dtype):
    path = dt1(tmp_path / "a.DT1", x := counts(5, 11).astype(dtype))
    assert np.array_equal(values_of(path)[0], x)
    about = info(path)
    want = pytest.approx((2e-9, 0.1524, 3.048), abs=0)
    assert (about["sample_step"], about["vector_step"], about["vector_start"]) == want
    assert info(dt1(path, x, **{"FINAL POSITION": 8}))["vector_step"] == pytest.approx(-0.1524)


def test_mala_prefers_the_wider_file(tmp_path):
    x = counts(5, 11)
    narrow = mala(tmp_path / "a.rd3", x)
    mala(tmp_path / "a.rd7", wide := x.astype("i4") * 65536 + 7, FREQUENCY="2500,0")
    assert np.array_equal(values_of(narrow)[0], x)
    assert np.array_equal(values_of(tmp_path / "a.rad")[0], wide)
    assert np.array_equal(values_of(tmp_path / "a.r*")[0], wide)
    assert (info(narrow)["sample_rate"], info(narrow)["vector_step"]) == pytest.approx((2.5e9, 0.05))


def test_headers_that_do_not_fit(tmp_path):
    x = counts(5, 11)
    assert "truncated: it holds 5 traces" in refusal(mala(tmp_path / "a.rd3", x, **{"LAST TRACE": 6}))
    assert "all are read" in info(mala(tmp_path / "a.rd3", x, **{"LAST TRACE": 4}))["notes"][0]
    assert "truncated" in refusal(mala(tmp_path / "a.rd3", x, SAMPLES=10**15))
    assert "SAMPLES is 'many'" in refusal(mala(tmp_path / "a.rd3", x, SAMPLES="many"))
    assert "first trace has 11 samples" in refusal(dt1(tmp_path / "a.dt1", x, **{"NUMBER OF PTS/TRC": 86}))
    (tmp_path / "a.dzt").write_bytes(bytes(2048))
    assert "0 samples" in refusal(tmp_path / "a.dzt")


@pytest.mark.parametrize(
    ("name", "shape", "step", "skip", "dtype"),
    [
        ("FILE____032.DZT", (1040, 512), 48e-9 / 512, 1024, "u2"),
        ("XLINE00.DT1", (395, 250), 8e-10, 0, "i2"),
        ("ten_col.rd3", (10, 512), 1e-6 / 2426.187744, 0, "i2"),
    ],
)
def test_real_files(tmp_path, samples, name, shape, step, skip, dtype):
    for file in (samples / "other").glob(name[:-3] + "*"):
        (tmp_path / file.name).symlink_to(file)
    stored = np.fromfile(tmp_path / name, dtype, offset=skip).reshape(shape[0], -1)[:, -shape[1] :]
    assert np.array_equal(values_of(tmp_path / name)[0], without_marks(stored - 32768.0) if skip else stored)
    assert info(tmp_path / name)["sample_step"] == pytest.approx(step, abs=0)
