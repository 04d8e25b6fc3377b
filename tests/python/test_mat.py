"""MATLAB files before version 7.3."""

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from containers import counts, mat, refusal, values_of
from support import assert_close, framepipe, info, random_array

KINDS = [{"do_compression": True}, {}, {"format": "4"}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.mat"


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("dtype", ["i2", "f4", "c16"])
def test_dimensions_are_reversed_but_for_a_row(path, kind, dtype):
    x = (random_array(7, 30, dtype="c16" if dtype == "c16" else "f8") * 99).astype(dtype)
    savemat(path, {"note": "a long text, which is no rival" * 9, "rf": x.T, "row": x[0], "none": []}, **kind)
    assert np.array_equal(values_of(path)[0], x)
    assert np.array_equal(values_of(path, dataset="row")[0], x[:1])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("types", [["i2"], ["u1", "f8"]], ids=str)
def test_doubles_that_are_stored_narrower(path, order, types):
    mat(path, [counts(3, 5, seed=i).astype(dtype) for i, dtype in enumerate(types)], order)
    assert np.array_equal(values_of(path)[0], loadmat(path)["rf"].T)
    assert info(path)["dtype"] == ("float64", "complex128")[len(types) - 1]


def test_any_box_of_a_large_compressed_variable(path):
    x = counts(3, 70, 3001) // 4000 + 1j * (counts(3, 70, 3001, seed=1) // 4000)
    savemat(path, {"s": {"first": x[0, :9].real, "iq": x.T}}, do_compression=True)
    box = ["select", "start=1000", "stop=1009", "select", "along=vector", "start=20", "stop=50"]
    for memory in ("1G", "16M"):
        assert np.array_equal(values_of(path, *box, flags=["--memory", memory]), x[:, 20:50, 1000:1009])
    assert_close(values_of(path, "demean", "along=frame", flags=["--memory", "16M"]), x - x.mean(0))
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)
    assert "incorrect data check" in refusal(path, dataset="s/first")


def test_structs_cells_and_values(path):
    x = counts(4, 50)
    cells = np.empty(2, object)
    cells[:] = [x.T[:, :2], x.T[:, 2:]]
    about = {"fs": 2e6, "start": "2024-05-01T12:00:00Z", "gains": [[1.0], [2.0]]}
    savemat(path, {"RcvData": cells, "p": about, "t": np.arange(50.0)}, do_compression=True)
    assert "RcvData/1" in refusal(path, 2) and "p/gains" in refusal(path, 2, dataset="rf")
    keys = {"dataset": "RcvData/2", "sample_rate": {"dataset": "p/fs"}, "start_time": {"dataset": "/p/start"}}
    assert np.array_equal(
        values_of(path, "gain", "along=vector", "factor={dataset: p/gains}", **keys)[0], x[2:] * [[1.0], [2]]
    )
    result = info(path.parent / "out.h5")
    assert (result["sample_rate"], result["start_time"][:19]) == (2e6, "2024-05-01T12:00:00")
    assert np.array_equal(values_of(path, dataset="RcvData/1", imaginary="RcvData/2")[0], x[:2] + 1j * x[2:])
    savemat(path, {"time": np.arange(50.0), "x": x[0]})
    assert info(path)["dataset"] == "x"


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_truncated(path, kind):
    savemat(path, {"x": random_array(9, 40)}, **kind)
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in refusal(path)


def test_what_is_no_mat_file(path):
    path.write_text("# Created by Octave 8.4.0\n# name: x\n# type: scalar\n1\n")
    assert "-v7" in refusal(path)
    content = mat(path, [counts(3, 5)]).read_bytes()
    path.write_bytes(content[:160] + b"\xff\xff\xff\x7f" + content[164:])
    assert "does not have the values of its shape" in framepipe("info", path, status=1).stderr


def test_a_real_file(path, samples):
    path.symlink_to(samples / "other/RFsignal@20MHz.mat")
    assert np.array_equal(values_of(path)[0], loadmat(path)["RF"])
