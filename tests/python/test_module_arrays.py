"""The Python module on arrays in the host's memory."""

import pickle

import h5py
import numpy as np
import pytest

from module_support import CHAIN, RATE, demeaned, expected, fp
from support import BACKEND, assert_close, random_array, read_output

pytestmark = pytest.mark.filterwarnings("error::framepipe.Warning")
DEMEAN = fp.Pipeline().demean()


def read_only(x):
    return np.broadcast_to(x, x.shape)


def unaligned(x):
    room = np.empty(x.nbytes + 1, "u1")[1:].view(x.dtype).reshape(x.shape)
    room[...] = x
    return room


def field_of_records(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


FORMS = {
    "plain": np.copy,
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, ::3],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 500)[::100],
    "unaligned": unaligned,
    "field": field_of_records,
    "big-endian": lambda x: (x * 900).astype(">i2"),
    "float16": lambda x: x.astype("f2"),
    "uint8": lambda x: (x * 20 + 100).astype("u1"),
    "bool": lambda x: x > 0,
    "unmasked": np.ma.asarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_array_is_read_and_left_alone(form):
    x = FORMS[form](random_array(6, 1501))
    before = x.copy()
    for got in (CHAIN(x, **RATE, backend=BACKEND), CHAIN(fp.array(x, **RATE)).compute(backend=BACKEND)):
        assert type(got) is np.ndarray and got.dtype == "f4"
        assert_close(got, expected(x))
    assert np.array_equal(x, before)


@pytest.mark.parametrize("shape", [(7,), (1, 7), (3, 1, 7), (2, 3, 4, 7), (2, 1, 2, 3, 7)])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_shape_and_type_stay(shape, dtype):
    x = random_array(*shape, dtype=dtype)
    got = DEMEAN(x)
    assert got.dtype == dtype
    assert_close(got, demeaned(x))


def test_scalars_and_lists():
    assert fp.Pipeline().gain(factor=2)(np.array(3.0)).tolist() == [6]
    assert fp.Pipeline().gain(factor=2)(np.float32(3)).tolist() == [6]
    assert DEMEAN([[1, 2, 6]]).tolist() == [[-2, -1, 3]]


def test_axes_give_the_roles():
    x = random_array(1501, 6)
    assert_close(CHAIN(x, **RATE, axes=["sample", "vector"]), expected(x, 0))
    pairs = random_array(4, 9, 2)
    assert_close(DEMEAN(pairs, axes=("vector", "sample", "complex")), demeaned(pairs[..., 0] + 1j * pairs[..., 1]))


@pytest.mark.parametrize("dtype", ["i2", "f4", ">f8"])
def test_masked_values_are_missing(dtype):
    x = np.ma.masked_equal(np.array([[1, 3, -999], [2, 2, 5]], dtype), -999)
    assert_close(DEMEAN(x), [[-1, 1, np.nan], [-1, -1, 2]])
    assert_close(DEMEAN(list(x)), DEMEAN(x))
    assert x.data[0, 2] == -999


def test_what_can_be_sliced_is_read_only_where_needed(tmp_path):
    x, asked = random_array(40, 3000), []

    class Remote:
        shape, dtype = x.shape, x.dtype

        def __getitem__(self, key):
            asked.append(x[key].size)
            return x[key]

    assert_close(fp.array(Remote()).demean()[7], demeaned(x)[7])
    assert sum(asked) <= 3001
    with h5py.File(tmp_path / "a.h5", "w") as file:
        closed = fp.array(file.create_dataset("x", data=x)).demean()
        assert_close(closed.compute(), demeaned(x))
    with pytest.raises((RuntimeError, ValueError, OSError)):
        closed.compute()


def test_calls_in_a_row_do_not_mix_up_their_plans():
    chain = fp.Pipeline().lowpass(40).select(step=4)
    for seed in range(3):
        x = random_array(6, 800, seed=seed)
        for form in (x, np.asfortranarray(x), x[:, ::-1], x[:3], x.astype("f8")):
            assert_close(chain(form, **RATE), expected(form))
        assert_close(chain(x, sample_rate=2000), fp.Pipeline().lowpass(20).select(step=4)(x, **RATE))
        assert chain(x, **RATE, precision="float64").dtype == "f8"
        holed = x.copy()
        holed[2, 100] = np.inf
        with pytest.warns(fp.Warning, match="infinite|bridged"):
            assert np.argwhere(np.isnan(chain(holed, **RATE))).tolist() == [[2, 25]]
    axes = ["vector", "sample"]
    square = random_array(5, 5)
    assert_close(DEMEAN(square, axes=axes), demeaned(square))
    axes.reverse()
    assert_close(DEMEAN(square, axes=axes), demeaned(square, 0))


def test_out_is_filled_and_returned():
    x, room = random_array(4, 50), np.zeros((50, 8), "f4")
    out = room.T[::2]
    assert fp.array(x).demean().compute(out) is out
    assert_close(out, demeaned(x))
    assert not room.T[1::2].any() and DEMEAN(x, out=out) is out


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: x[:, 1:] * 0,
        lambda x: x.astype("f8"),
        lambda x: x.astype(">f4"),
        lambda x: x.tolist(),
        lambda x: read_only(x * 0),
    ],
    ids=["input", "shape", "type", "swapped", "list", "read-only"],
)
def test_a_wrong_out_is_refused(make):
    x = random_array(4, 50)
    with pytest.raises(fp.ConfigError, match="out"):
        DEMEAN(x, out=make(x))
    assert np.array_equal(x, random_array(4, 50))


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([[1, 2], [3]], "rows of one length"),
        (np.empty((0, 5)), "empty"),
        ([], "empty"),
        (np.array(["a"]), "type"),
        (np.array([1, None]), "type"),
        (None, "type"),
        ({"a": 1}, "type"),
        (np.zeros(3, "M8[s]"), "type"),
        (np.zeros(3, "g"), "type"),
        (np.zeros(3, [("a", "f4")]), "type"),
        (np.zeros((1,) * 20), "dimensions"),
        ("data.h5", "framepipe.open"),
    ],
)
def test_what_is_no_array_of_numbers_is_refused(x, words):
    for call in (fp.array, DEMEAN):
        with pytest.raises(fp.ConfigError, match=words):
            call(x)


def test_an_array_that_changed_its_shape_is_refused():
    x = np.zeros(100)
    lazy = fp.array(x).demean()
    x.resize(4, refcheck=False)
    with pytest.raises(fp.ConfigError, match="changed"):
        lazy.compute()


def test_a_failure_of_the_values_is_no_file_error():
    with pytest.raises(fp.Error, match='precision="float64"') as raised:
        fp.Pipeline().power()(np.full(99, 1e30, "f4"))
    assert type(raised.value) is fp.Error and type(pickle.loads(pickle.dumps(raised.value))) is fp.Error
    with pytest.raises(fp.Error, match="GPU|CUDA") as raised:
        DEMEAN(np.ones(9), backend="cuda", device=200)
    assert type(raised.value) is fp.Error


def test_a_warning_points_at_the_caller(capfd):
    with pytest.warns(fp.Warning, match="missing") as caught:
        CHAIN(np.r_[np.arange(98.0), np.nan], **RATE)
    assert caught[0].filename == __file__ and capfd.readouterr() == ("", "")


KEYS = [
    1,
    -1,
    (1, 2),
    (1, 2, 3, 4),
    (slice(None), 1),
    (..., slice(3, 30, 4)),
    (slice(1, None), slice(0, 2), ..., 5),
    (slice(None, None, -1), ..., slice(None, None, -3)),
    (0, 1, [3, 0, 0]),
    (..., np.arange(40) % 3 == 0),
    (slice(2, 2),),
    (np.int8(1), slice(5, 99)),
    (),
    ...,
]


@pytest.mark.parametrize("axes", ["frame frame vector sample", "frame sample frame vector"])
@pytest.mark.parametrize("most_values", [1 << 24, 8])
def test_slices_are_those_of_numpy(axes, most_values, monkeypatch):
    monkeypatch.setattr(fp._slices, "_MOST_VALUES", most_values)
    x = random_array(3, 4, 5, 40)
    lazy, want = fp.array(x, axes=axes.split()).demean(), demeaned(x, axes.split().index("sample"))
    for key in KEYS:
        assert_close(lazy[key], want[key])
    for key in (3, (0, 0, 0, 0, 0), "a", 1.5, None, ([0], [0]), [9]):
        with pytest.raises(IndexError):
            lazy[key]


def test_description_and_repr():
    lazy = fp.array(random_array(8, 1000), **RATE, vector_step="2 m").lowpass(40).decimate(4).split(50)
    assert (lazy.shape, lazy.ndim, lazy.dtype, lazy.axes) == ((5, 8, 50), 3, "f4", ("frame", "vector", "sample"))
    assert (lazy.info["sample_rate"], lazy.info["frames"], lazy.info["vector_step"]) == (250, 5, 2)
    for text in (repr(lazy), lazy._repr_html_()):
        assert all(part in text for part in ("(5, 8, 50)", "from 0 to 14 m", "decimate(factor: 4)"))
    assert repr(CHAIN) == "<framepipe.Pipeline: lowpass(cutoff: 40), select(step: 4)>"
    with pytest.raises(AttributeError):
        lazy.shape = ()


def test_tables():
    tables = fp.array(np.array([[0, 0, 3, 4, 0.0]])).stats().detect(1).tables()
    assert tables["events"]["start"].tolist() == [2] and tables["stats"]["max"].item() == 4
    assert fp.array(np.ones(5)).tables() == {}


def test_the_tables_of_an_array_are_saved_as_csv(tmp_path):
    listed = fp.array(np.array([[0, 0, 3, 4, 0.0]]), sample_rate=10).detect(1)
    listed.save(tables=tmp_path / "{name}.csv")
    listed.save(tmp_path / "x.npy", tables=tmp_path / "again.csv")
    want = "frame,vector,start,stop,peak,value,duration,position\n0,0,2,4,3,4,0.2,0\n"
    assert (tmp_path / "events.csv").read_text() == (tmp_path / "again.csv").read_text() == want
    assert np.load(tmp_path / "x.npy").size == 5


def test_an_array_is_saved(tmp_path):
    x = random_array(3, 400)
    lazy = CHAIN(fp.array(x, **RATE))
    assert lazy.save(tmp_path / "a.h5", dtype=np.float64)["outputs"][0]["status"] == "written"
    assert_close(read_output(tmp_path / "a.h5")[0], expected(x))
    with pytest.raises((fp.ConfigError, fp.FileError), match="overwrite=True"):
        lazy.save(tmp_path / "a.h5")


def test_any_library_with_dlpack():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__, self.array = array.__dlpack__, array.__dlpack_device__, array

        def __array_namespace__(self):
            return type("Library", (), {"from_dlpack": staticmethod(lambda x: Foreign(np.from_dlpack(x)))})

    x = random_array(5, 30)
    got = DEMEAN(Foreign(x[::2]))
    assert isinstance(got, Foreign)
    assert_close(got.array, demeaned(x[::2]))
    elsewhere = Foreign(x)
    elsewhere.__dlpack_device__ = lambda: (8, 0)
    with pytest.raises(fp.ConfigError, match="neither on the host nor on a CUDA GPU"):
        DEMEAN(elsewhere)


def test_numpys_functions_see_values_and_not_stages():
    x = random_array(3, 50, dtype="c8")
    lazy = fp.array(x)
    assert_close(np.real(lazy), x.real)
    assert_close(np.clip(lazy.imag(), -1, 1), x.imag.clip(-1, 1))
    assert_close(np.concatenate([lazy, x]), np.concatenate([x, x]))
    assert np.shape(lazy) == x.shape


def test_a_recording_keeps_its_axes_as_an_array():
    lazy = fp.array(random_array(50, 3), axes=["sample", "vector"], **RATE)
    assert fp.array(lazy).info == lazy.info
