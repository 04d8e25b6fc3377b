"""SigMF recordings."""

import numpy as np
import pytest

import containers
from containers import counts, refusal, values_of
from support import assert_close, info


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.sigmf-data"


@pytest.mark.parametrize(
    ("datatype", "dtype"), [("cu8", "u1"), ("ri8", "i1"), ("ci16_be", ">i2"), ("ru16_le", "<u2"), ("cf32_le", "<f4")]
)
def test_values_are_those_of_the_formats_own_library(path, datatype, dtype):
    sigmf = pytest.importorskip("sigmf")
    counts(240).astype(dtype).tofile(path)
    about = {"core:datatype": datatype, "core:sample_rate": 48000, "core:num_channels": 3}
    recording = sigmf.SigMFFile(data_file=path, global_info=about)
    recording.add_capture(0, {"core:datetime": "2024-05-01T12:00:00.5Z", "core:frequency": 915e6})
    recording.tofile(path.with_suffix(""))
    assert_close(values_of(path)[0], sigmf.fromfile(path).read_samples().T, 1e-7)
    found = info(path.with_suffix(".sigmf-meta"))
    assert (found["sample_rate"], found["start_time"]) == (48000, "2024-05-01T12:00:00.500000000Z")
    assert found.get("carrier") == (915e6 if datatype[0] == "c" else None)


def test_stored_numbers(path):
    containers.sigmf(path, np.array([0, 255, 128, 1], "u1"), "cu8")
    assert values_of(path, calibrate=False).ravel().tolist() == [255j, 128 + 1j]


@pytest.mark.parametrize(
    ("key", "values", "resumes"),
    [
        ("datetime", ["2024-05-01T12:00:00.000Z", "2024-05-01T12:00:00.100Z", "2024-05-01T12:00:00.700Z"], 0.7),
        ("datetime", ["2024-05-01T12:00:00Z"] * 3, None),
        ("global_index", [50, 150, 260], 0.21),
    ],
)
def test_captures_show_gaps(path, key, values, resumes):
    captures = [{"sample_start": 1000 + 100 * i, key: value, "frequency": i} for i, value in enumerate(values)]
    about = info(containers.sigmf(path, counts(600), "ci16_le", captures, offset=1000))
    assert about.get("sample_breaks") == (resumes and [{"point": 200, "coordinate": pytest.approx(resumes)}])
    assert "carrier" not in about and "retuned" in about["notes"][0]


def test_samples_inside_another_file(path):
    x = counts(20).astype("f4")
    captures = [{"sample_start": 0, "header_bytes": 5}]
    containers.sigmf(path, b"head:" + x.tobytes() + b"end", "rf32_le", captures, dataset="a.dat", trailing_bytes=3)
    path.rename(path.with_suffix(".dat"))
    assert np.array_equal(values_of(path.with_suffix(".sigmf-meta")).ravel(), x)


def test_refusals(path):
    assert "ci12_le" in refusal(containers.sigmf(path, counts(8), "ci12_le"))
    assert "truncated" in refusal(containers.sigmf(path, counts(7), "ci16_le"))
    assert "truncated" in refusal(containers.sigmf(path, counts(8), "ci16_le", num_channels=10**12))
    assert "tar" in refusal(path.rename(path.with_suffix(".sigmf")))
