"""A user's own step in a chain of the Python module."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import scipy.ndimage

from module_support import RATE, demeaned, fp
from support import assert_close, random_array

pytestmark = pytest.mark.filterwarnings("error::framepipe.Warning")
DEMEAN = fp.Pipeline().demean()


def test_own_step_has_margins_and_keeps_to_the_memory():
    x, shapes = random_array(4, 300_000), []

    def widen(block):
        shapes.append(block.shape)
        return scipy.ndimage.maximum_filter1d(block, 41, axis=2).astype("f8")

    lazy = fp.array(x, **RATE).map(widen, margin={"sample": "20 ms"})
    assert np.array_equal(lazy.compute(memory="4M"), scipy.ndimage.maximum_filter1d(x, 41, axis=1))
    assert len(shapes) > 1 and {shape[:2] for shape in shapes} == {(1, 4)}


def test_own_step_may_change_and_keep_its_block():
    x, kept = random_array(3, 20), []

    def double(block):
        kept.append(block)
        block *= 2
        return block

    assert_close(fp.Pipeline().map(double).demean()(x), 2 * demeaned(random_array(3, 20)))
    gc.collect()
    assert np.array_equal(x, random_array(3, 20)) and np.array_equal(kept[0][0], 2 * x)
    assert_close(pickle.loads(pickle.dumps(fp.Pipeline().map(np.negative)))(x), -x)
    assert_close(fp.Pipeline().map(DEMEAN)(x), demeaned(x))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda b: b[..., 1:], "shape"),
        (lambda b: None, "NoneType"),
        (lambda b: b * 1j, "complex"),
        (lambda b: b + np.inf, "infinities"),
    ],
)
def test_own_step_with_a_wrong_result(function, words):
    with pytest.raises(fp.Error, match=words):
        fp.Pipeline().map(function)(random_array(2, 9))


def test_own_steps_exception_comes_back_and_leaves_no_file(tmp_path):
    mine = KeyError("mine")

    def fail(block):
        raise mine

    with pytest.raises(KeyError) as raised:
        fp.array(random_array(2, 9)).map(fail).save(tmp_path / "out.h5")
    assert raised.value is mine and not list(tmp_path.iterdir())
    with pytest.raises(fp.ConfigError, match="no YAML"):
        fp.Pipeline().map(fail).to_yaml()


def test_a_model_that_holds_its_chain_is_collected():
    class Model:
        def __init__(self):
            self.chain = fp.Pipeline().map(self.forward).demean()

        def forward(self, block):
            return block

    model = Model()
    model.chain(random_array(2, 9))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_loop_does_not_swallow_an_index_error_of_the_users_step():
    lazy = fp.array(random_array(3, 9))
    assert np.array_equal(list(lazy), lazy[...])
    with pytest.raises(IndexError):
        list(lazy.map(lambda block: block[9]))
