"""What lies beside the samples is copied even where the HDF5 library itself has no filter for it."""

import h5py
import numpy as np
import pytest

from support import framepipe


@pytest.mark.parametrize("compression", ["lzf", "gzip"])
@pytest.mark.parametrize("chunk", [300, 40])
def test_compressed_strings_and_times_beside_the_samples(tmp_path, compression, chunk):
    names = [f"name {i}".encode() for i in range(300)]
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["x"] = np.ones((4, 500), "f4")
        file.create_dataset("time", data=np.arange(500) / 4, compression=compression).attrs["units"] = "s"
        file.create_dataset("names", data=names, dtype=h5py.string_dtype(), chunks=(chunk,), compression=compression)
        rows = file.create_dataset("rows", (300,), h5py.vlen_dtype("i4"), chunks=(chunk,), compression=compression)
        rows[7] = [1, 2, 3]
        table = np.array(list(enumerate(names)), [("id", "i4"), ("name", h5py.string_dtype())])
        file.create_dataset("table", data=table, chunks=(chunk,), compression=compression, shuffle=True)
    framepipe(
        "apply",
        tmp_path / "in.h5",
        tmp_path / "out.h5",
        "demean",
        "--set",
        "output.layout=source",
        "--set",
        "input.dataset=x",
    )
    with h5py.File(tmp_path / "out.h5") as file:
        assert list(file["names"]) == list(file["table"]["name"]) == names
        assert list(file["rows"][7]) == [1, 2, 3]
        assert file["time"][-1] == 499 / 4
        assert not file["x"][:].any()
