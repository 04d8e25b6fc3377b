"""The Python module's stages and options: what they take, and what a mistake is told."""

import datetime
import inspect
import json
import pickle

import numpy as np
import pytest
import scipy.ndimage

from module_support import RATE, fp
from support import assert_close, framepipe, random_array

pytestmark = pytest.mark.filterwarnings("error::framepipe.Warning")
DEMEAN = fp.Pipeline().demean()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: r.lowpass(10), "sample_rate"),
        (lambda r: r.lowpass(10, ordr=2), "did you mean 'order'"),
        (lambda r: r.lowpass(), "needs the option 'cutoff'"),
        (lambda r: r.lowpass(10, 4), "only cutoff by position"),
        (lambda r: r.lowpass(10, cutoff=4), "by position and by name"),
        (lambda r: r.decimate(2.5), "whole number"),
        (lambda r: r.decimate(10**30), "decimate: factor"),
        (lambda r: r.gain(factor=np.nan), "finite"),
        (lambda r: r.gain(factor=object()), "factor cannot be object"),
        (lambda r: r.fir([]), "taps"),
        (lambda r: r.fir([1, None]), "taps"),
        (lambda r: r.sos([[1, 0, 0, 1, 0, 0], [1]]), "different lengths"),
        (lambda r: r.fir(np.ones((2, 2, 2))), "dimensions"),
        (lambda r: r.compute(backend="gpu"), '"cuda"'),
        (lambda r: r.compute(thread=2), "did you mean 'threads'"),
        (lambda r: r.compute(threads=-1), "`threads`"),
        (lambda r: r.compute(device="cuda:0"), "`device`"),
        (lambda r: r.compute(memory="lots"), "`memory` takes a size"),
        (lambda r: r.compute(precision="half"), "precision"),
        (lambda r: r.save("x.h5", overwrite="no"), "True or False"),
        (lambda r: r.save("x.h5", resume=True), "overwrite=True"),
        (lambda r: r.save("{stem}.h5"), "no name"),
        (lambda r: r.map(3), "function"),
        (lambda r: r.map(abs, margin=5), "margin"),
        (lambda r: r.map(abs, margin={"time": 5}), "sample"),
        (lambda r: fp.Pipeline("demean"), "list"),
        (lambda r: fp.Pipeline(["demaen"]), "did you mean 'demean'"),
        (lambda r: fp.Pipeline([{"gain": 3}]), "name: options"),
        (lambda r: fp.array(np.ones(9), axes=["vector", "sample"]), "`axes` has 2 roles"),
        (lambda r: fp.array(np.ones(9), imaginary="q"), "unknown keyword"),
        (lambda r: DEMEAN(r, backend="cpu"), "lazy"),
    ],
)
def test_a_mistake_names_its_remedy_in_pythons_words(call, words):
    with pytest.raises(fp.ConfigError, match=words) as raised:
        call(fp.array(random_array(2, 99)))
    assert "--" not in str(raised.value) and "input." not in str(raised.value)


def test_options_take_what_numpy_users_have():
    x, taps = random_array(2, 50), np.array([0.25, 0.5, 0.25], "f2")
    want = scipy.ndimage.convolve1d(x, [0.25, 0.5, 0.25], mode="constant")
    chain = fp.Pipeline().fir(taps, causal=np.False_, along=None)
    taps[:] = 0
    for same in (chain, pickle.loads(pickle.dumps(chain)), fp.Pipeline([{"fir": {"taps": (0.25, 0.5, "0.25")}}])):
        assert_close(same(x), want)
    assert_close(fp.Pipeline().fir(np.array([2j]))(x), 2j * x)
    assert_close(fp.Pipeline().sos(np.array([[2, 0, 0, 1, 0, 0]]), zero_phase=False)(x), 2 * x)
    assert_close(fp.Pipeline().select(indices=range(0, 50, 7), along="sample")(x), x[:, ::7])
    assert fp.array(x, **RATE).split(np.timedelta64(10, "ms")).shape == (5, 2, 10)
    for start in (np.datetime64("2024-03-01T12:00"), datetime.datetime(2024, 3, 1, 12), 1709294400 * 10**9):
        assert fp.array(x, **RATE, start_time=start).info["start_time"].startswith("2024-03-01T12:00:00")


def test_every_stage_is_a_method_with_its_options():
    for stage in json.loads(framepipe("stages", "--json").stdout):
        for owner in (fp.Pipeline, fp.Recording):
            method = getattr(owner, stage["name"])
            parameters = list(inspect.signature(method).parameters.values())[1:]
            assert method.__doc__.startswith(stage["summary"])
            assert {each.name.rstrip("_") for each in parameters} == {option["name"] for option in stage["options"]}
            positional = [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]
            assert positional == [option["name"] for option in stage["options"] if option["required"]]
            assert all(option["help"] in method.__doc__ for option in stage["options"])


def test_a_mask_is_not_taken_for_indices():
    with pytest.raises(fp.ConfigError, match="flatnonzero"):
        fp.Pipeline().select(indices=np.array([True, False, True]))


def test_pythons_float_is_a_dtype(tmp_path):
    fp.array(random_array(3, 50).astype("f4")).save(tmp_path / "x.h5", dtype=float)
    assert fp.open(tmp_path / "x.h5").dtype == np.float64


def test_a_span_of_time_is_exact_or_refused():
    pandas, x = pytest.importorskip("pandas"), random_array(9)
    for span, seconds in ((pandas.Timedelta("1250ns"), 1.25e-6), (np.timedelta64(1250, "ps"), 1.25e-9)):
        assert fp.array(x, sample_step=span).info == fp.array(x, sample_step=seconds).info
    for span in (np.timedelta64(5), np.timedelta64(1, "M"), np.timedelta64("NaT", "s")):
        with pytest.raises(fp.ConfigError, match="no fixed length"):
            fp.array(x, sample_step=span)


def test_a_rate_and_a_step_are_not_both_taken():
    with pytest.raises(fp.ConfigError, match="keep one"):
        fp.array(random_array(9), sample_rate=1, sample_step=2)


def test_a_name_that_is_far_from_all_gets_no_guess():
    with pytest.raises(fp.ConfigError, match=r"'time'\. Known: frame, vector, sample"):
        fp.Pipeline().demean(along="time")
