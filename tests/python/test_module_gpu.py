"""The Python module on the arrays of CuPy, PyTorch and JAX. Those on a GPU need BACKEND=cuda."""

import os
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from module_support import CHAIN, RATE, demeaned, expected, fp, python
from support import BACKEND, ROOT, assert_close, random_array, read_output

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
on_gpu = pytest.mark.skipif(BACKEND != "cuda", reason="needs a GPU")
pytestmark = pytest.mark.filterwarnings("ignore::framepipe.Warning")
DEMEAN = fp.Pipeline().demean()
POINTWISE = {"sample": 0, "vector": 0}


@pytest.fixture
def cupy():
    if BACKEND != "cuda":
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=on_gpu)])
def device(request):
    return request.param


FORMS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.T.copy().T,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, ::3],
    "cut": lambda x: x[1:, 1:-2],
    "int16": lambda x: (x * 900).astype("i2"),
    "float16": lambda x: x.astype("f2"),
    "float64": lambda x: x.astype("f8"),
    "bool": lambda x: x > 0,
}


@pytest.mark.parametrize("form", FORMS)
def test_cupy_in_cupy_out(cupy, form):
    for seed in range(3):
        x = FORMS[form](cupy.asarray(random_array(9, 2001, seed=seed)))
        before = x.get()
        got = CHAIN(x, **RATE)
        assert isinstance(got, cupy.ndarray)
        assert_close(got.get(), expected(before))
        assert_close(DEMEAN(x).get(), demeaned(before))
        assert np.array_equal(x.get(), before)


def test_a_recording_on_the_gpu(cupy, tmp_path):
    x = random_array(9, 2001)
    lazy, want = CHAIN(fp.array(cupy.asarray(x), **RATE)), expected(x)
    assert_close(lazy[2:5, 100:300], want[2:5, 100:300])
    assert_close(lazy.compute(backend="cpu").get(), want)
    assert_close(lazy.compute(memory="1M").get(), want)
    assert_close(lazy.compute(cupy.empty(want.shape[::-1], "f4").T).get(), want)
    assert_close(CHAIN(x, **RATE, out=cupy.empty(want.shape, "f4")).get(), want)
    assert_close(lazy.stats().tables()["stats"]["max"].ravel(), want.max(1))
    lazy.save(tmp_path / "out.h5")
    assert_close(read_output(tmp_path / "out.h5")[0], want)
    assert_close(fp.Pipeline().fir(cupy.array([2.0]))(x), 2 * x)


# A chain on a GPU array first runs as if no value were missing. Many of these would hide one from their result.
FIRST_STAGES = """demean; demean method=median; demean along=vector; demean window=9; demean along=vector method=median
detrend; normalize; clip min=-1 max=1; clip percentile=90; db; sign; fill; fill method=linear; select step=7; stack
smooth window=9 method=median; smooth window=201 method=median; despike window=31; agc window=15; differentiate
integrate; unwrap; lowpass cutoff=40; decimate factor=4; resample up=3 down=2; shift by=1.5; envelope; fft; psd; power
whiten low=5 high=90; correlate reference=1 max_lag=20; cfar train=2 guard=1 pfa=0.1; detect threshold=2; stats"""


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return call(), sorted(str(each.message) for each in caught)


@pytest.mark.parametrize("stage", re.split("; |\n", FIRST_STAGES))
@pytest.mark.parametrize("hole", [np.nan, -np.inf])
def test_missing_values_count_as_they_do_on_the_host(cupy, stage, hole):
    name, *words = stage.split()
    options = {
        key: [value] * 2 if key in ("train", "guard") else value for key, value in (word.split("=") for word in words)
    }
    for shape, place in (((12, 3001), (11, 3000)), ((300, 700), (0, 1))):
        chain = fp.Pipeline([{name: options}])
        whole = abs(random_array(*shape))
        holed = whole.copy()
        holed[place] = hole
        for x in (holed, whole, whole, holed):
            want, said = outcome(lambda chain=chain, x=x: chain(x, **RATE, backend="cuda"))
            got, also_said = outcome(lambda chain=chain, x=x: chain(cupy.asarray(x), **RATE).get())
            assert_close(got, want)
            assert also_said == said


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(3, 5), (40, 70001), (2, 1_200_003), (70001, 40)])
@pytest.mark.parametrize("along", ["sample", "vector"])
def test_one_infinity_is_found_anywhere(cupy, dtype, shape, along):
    for place in ((0, 0), (-1, -1)):
        x = random_array(*shape, dtype=dtype)
        x[place] = np.inf
        got = fp.Pipeline().demean(along=along)(cupy.asarray(x)).get()
        x[place] = np.nan
        assert_close(got, demeaned(x, 1 if along == "sample" else 0))


def test_overflow_and_all_zero_results_are_told(cupy):
    with pytest.raises(fp.Error, match="range"):
        fp.Pipeline().gain(factor=1e20)(cupy.full((4, 999), 1e30, "f4"))
    with pytest.warns(fp.Warning, match="zero"):
        DEMEAN(cupy.ones((4, 999), "f4"))
    spike = cupy.zeros((64, 100_000), "f4")
    spike[5, 77] = 1
    assert outcome(lambda: fp.Pipeline().abs()(spike))[1] == []


def test_threads_with_their_own_streams(cupy):
    def job(seed):
        x = random_array(16, 3000, seed=seed)
        with cupy.cuda.Stream(non_blocking=True) if seed % 3 else cupy.cuda.Stream.ptds:
            assert_close(CHAIN(cupy.asarray(x) * 2, **RATE).get(), 2 * expected(x))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(job, range(24)))


def test_own_step_on_the_gpu(cupy):
    x, kept = random_array(8, 200_000), []
    source = cupy.asarray(x)

    def in_place(block):
        kept.append(cupy.from_dlpack(block))
        kept[-1] *= 2
        return kept[-1]

    assert_close(fp.Pipeline().map(in_place)(source).get(), 2 * x)
    backwards = fp.Pipeline().map(lambda block: cupy.asarray(block).astype("f8")[:, ::-1], margin={"sample": 0})
    assert_close(backwards(source, memory="4M").get(), x[::-1])
    assert_close(fp.Pipeline().map(lambda block: cupy.asarray(block)[:, ::-1])(x, backend="cuda"), x[::-1])
    assert np.array_equal(source.get(), x) and np.array_equal(kept[0].get()[0], 2 * x)
    with pytest.raises(fp.Error, match="on GPU"):
        fp.Pipeline().map(lambda block: cupy.asarray(block).get())(source)


def test_tensors(torch, device):
    x = torch.from_numpy(random_array(9, 2001)).to(device)
    for form in (x, x.T.contiguous().T, x[1:, ::2], x.bfloat16(), x.half(), x.double(), x[:1].expand(9, -1), x > 0):
        got = CHAIN(form, **RATE)
        assert isinstance(got, torch.Tensor) and got.device == x.device
        assert_close(got.cpu().numpy(), expected(form.double().cpu()))
    z = torch.complex(x, 2 * x)
    assert_close(DEMEAN(z.conj()).cpu().numpy(), demeaned(z.cpu().numpy().conj()))
    with pytest.warns(fp.Warning, match="gradient"):
        assert_close(DEMEAN(x.clone().requires_grad_()).cpu().numpy(), demeaned(x.cpu().numpy()))
    out = torch.empty_like(x)
    assert DEMEAN(x, out=out) is out
    for wrong in (x.to_sparse(), x.to("meta"), x[:0]):
        with pytest.raises(fp.ConfigError):
            DEMEAN(wrong)
    with pytest.raises(fp.ConfigError, match="out"):
        DEMEAN(x, out=out.bfloat16())


def test_a_model_as_a_step(torch, device):
    x = torch.from_numpy(random_array(4, 100_000)).to(device)
    model = torch.nn.Conv1d(4, 4, 9, padding=4, dtype=torch.float64).to(device)
    chain = fp.Pipeline().map(lambda block: model(torch.from_dlpack(block).double()), margin={"sample": 4})
    assert_close(chain(x, memory="2M").cpu().numpy(), model(x.double()).detach().cpu().numpy())


@on_gpu
def test_a_busy_producer_is_waited_for_and_other_streams_are_not(torch):
    x = random_array(64, 4000)
    source = torch.from_numpy(x).cuda()
    for chain in (CHAIN, CHAIN.map(lambda block: torch.from_dlpack(block) + 0, margin=POINTWISE)):
        chain(source, **RATE)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            late = torch.zeros_like(source)
            torch.cuda._sleep(10**8)
            late += source
            assert_close(chain(late, **RATE).cpu().numpy(), expected(x))
    CHAIN(source, **RATE)
    other = torch.cuda.Stream()
    with torch.cuda.stream(other):
        torch.cuda._sleep(2 * 10**9)
    CHAIN(source, **RATE)
    assert not other.query()


def test_jax(device):
    jax = pytest.importorskip("jax")
    x = jax.device_put(random_array(9, 2001), jax.devices(device)[0])
    for form in (x, x.astype("bfloat16"), x > 0):
        got = CHAIN(form, **RATE)
        assert isinstance(got, jax.Array) and got.devices() == x.devices()
        assert_close(np.asarray(got), expected(form))
    assert_close(np.asarray(fp.Pipeline().map(lambda block: -jax.numpy.from_dlpack(block))(x)), -np.asarray(x))
    with pytest.raises(fp.ConfigError, match="out"):
        DEMEAN(x, out=x + 1)


@on_gpu
def test_a_large_host_array_through_the_gpu():
    x = random_array(600, 65536)
    assert_close(DEMEAN(x, backend="cuda"), demeaned(x))


@on_gpu
def test_the_manuals_examples_for_a_gpu(torch):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)
    for_a_gpu = [block for block in blocks if "import torch" in block]
    assert for_a_gpu
    python("\n".join(["import framepipe as fp", *for_a_gpu]))
