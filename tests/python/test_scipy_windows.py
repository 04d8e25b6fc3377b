"""Medians, moving windows, scans and detection against SciPy and NumPy, with seeded random shapes and options."""

import h5py
import numpy as np
import pytest
from scipy import integrate, ndimage, signal

from support import ROLES, assert_close, attributes, random_array, run_stages

STEP = 0.25
STEPS = {f"{role}_step": STEP for role in ROLES}
seeds = pytest.mark.parametrize("seed", range(2))


class Trial:
    """A random array, memory order and role to work along."""

    def __init__(self, folder, name, seed, dtype="f4"):
        self.folder = folder
        self.rng = np.random.default_rng([seed, *name.encode()])
        self.axis = int(self.rng.integers(3))
        shape = self.rng.integers(1, 12, 3)
        shape[self.axis] = self.rng.integers(50, 400)
        self.x = random_array(*shape, dtype=dtype, seed=seed)
        self.exact = self.x.astype(np.result_type(dtype, "f8"))
        self.axes = [str(role) for role in self.rng.permutation(ROLES)]

    def punch_gaps(self):
        gaps = self.rng.random(self.x.shape) < 0.2
        self.x[gaps] = self.exact[gaps] = np.nan

    def run(self, name, /, **options):
        return run_stages(self.folder, self.x, [{name: options}], axes=self.axes, **STEPS)

    def run_along(self, name, **options):
        return self.run(name, along=ROLES[self.axis], **options)

    def moving(self, values, window, statistic):
        """A statistic of the values present in each window."""
        size = [window if axis == self.axis else 1 for axis in range(3)]

        def of_present(cells):
            present = cells[~np.isnan(cells)]
            return statistic(present) if len(present) else np.nan

        result = ndimage.generic_filter(values, of_present, size, mode="constant", cval=np.nan)
        return np.where(np.isnan(values), np.nan, result)


def rms(values):
    return np.sqrt(np.mean(values**2))


@seeds
@pytest.mark.parametrize("method,statistic", [("mean", np.mean), ("rms", rms), ("median", np.median)])
def test_smooth(tmp_path, seed, method, statistic):
    trial = Trial(tmp_path, method, seed)
    trial.punch_gaps()
    window = int(trial.rng.integers(2, 260))
    assert_close(trial.run_along("smooth", window=window, method=method), trial.moving(trial.exact, window, statistic))


@seeds
def test_agc(tmp_path, seed):
    trial = Trial(tmp_path, "agc", seed, "c8")
    window = int(trial.rng.integers(2, 200))
    power, cells = (
        ndimage.uniform_filter1d(values, window, trial.axis, mode="constant")
        for values in (abs(trial.exact) ** 2, np.ones(trial.x.shape))
    )
    assert_close(trial.run_along("agc", window=window), trial.exact / np.sqrt(power / cells))


@seeds
def test_despike(tmp_path, seed):
    trial = Trial(tmp_path, "despike", seed, "f8")
    window = int(trial.rng.integers(3, 40))
    median = trial.moving(trial.exact, window, np.median)
    distance = abs(trial.exact - median)
    want = np.where(distance > 3.3 * trial.moving(distance, window, np.median), median, trial.exact)
    assert (want != trial.exact).any()
    assert_close(trial.run_along("despike", window=window, threshold=3.3), want, 1e-9)


@seeds
def test_sta_lta(tmp_path, seed):
    trial = Trial(tmp_path, "sta_lta", seed)
    short, long = int(trial.rng.integers(1, 20)), int(trial.rng.integers(20, 50))
    recent, usual = (signal.lfilter(np.ones(n) / n, 1, trial.exact**2, trial.axis) for n in (short, long))
    want = recent / usual
    np.moveaxis(want, trial.axis, 0)[: long - 1] = 0
    assert_close(trial.run_along("sta_lta", short=short, long=long), want)


@seeds
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_median_percentile_and_fill(tmp_path, seed):
    trial = Trial(tmp_path, "order", seed)
    trial.punch_gaps()
    x, percent = trial.exact, trial.rng.uniform(1, 100)
    assert_close(trial.run_along("demean", method="median"), x - np.nanmedian(x, trial.axis, keepdims=True))
    limit = np.nanpercentile(abs(x), percent, axis=(1, 2), keepdims=True)
    assert_close(trial.run("clip", percentile=percent), np.clip(x, -limit, limit))

    def interpolated(line):
        present = np.flatnonzero(~np.isnan(line))
        return np.interp(np.arange(len(line)), present, line[present])

    assert_close(trial.run_along("fill", method="linear"), np.apply_along_axis(interpolated, trial.axis, x))


@seeds
def test_scans(tmp_path, seed):
    trial = Trial(tmp_path, "scans", seed, "c8")
    x, axis = trial.exact, trial.axis
    assert_close(trial.run_along("differentiate"), np.gradient(x, STEP, axis=axis))
    assert_close(trial.run_along("integrate"), integrate.cumulative_trapezoid(x, dx=STEP, axis=axis, initial=0))
    products = np.delete(x, 0, axis) * np.delete(x, -1, axis).conj()
    assert_close(trial.run_along("mean_frequency"), np.angle(products.sum(axis, keepdims=True)) / (2 * np.pi * STEP))


@pytest.mark.parametrize(
    "stages,unit",
    [
        (["mean_frequency"], "Hz"),
        (["phase", "differentiate"], "rad/s"),
        (["phase", "differentiate", "integrate"], "rad"),
    ],
)
def test_units_follow_the_scans(tmp_path, stages, unit):
    run_stages(tmp_path, random_array(1, 2, 11, dtype="c8"), stages, sample_rate=1000)
    assert attributes(tmp_path / "out.h5")["unit"] == unit


@seeds
def test_unwrap(tmp_path, seed):
    trial = Trial(tmp_path, "unwrap", seed)
    period = trial.rng.uniform(0.5, 4)
    assert_close(trial.run_along("unwrap", period=period), np.unwrap(trial.exact, period=period, axis=trial.axis))


@pytest.mark.parametrize("wrap", [False, True])
def test_cfar(tmp_path, wrap):
    trial = Trial(tmp_path, "cfar", int(wrap))
    trial.x = random_array(2, 29, 83) ** 2
    train, guard = trial.rng.integers(1, 7, 2), trial.rng.integers(0, 3, 2)
    ring = np.pad(np.zeros(2 * guard + 1), [(n, n) for n in train], constant_values=1)

    def over_ring(frame):
        rows, columns = train + guard
        frame = np.pad(frame.astype("f8"), [(rows, rows), (0, 0)], "wrap" if wrap else "constant")
        return signal.correlate2d(np.pad(frame, [(0, 0), (columns, columns)]), ring, "valid")

    factor = 1e-3 ** (-1 / over_ring(np.ones(trial.x.shape[1:]))) - 1
    want = [frame / (factor * over_ring(frame)) for frame in trial.x]
    assert_close(trial.run("cfar", train=train, guard=guard, pfa=1e-3, wrap=wrap), want)


@seeds
def test_detect(tmp_path, seed):
    trial = Trial(tmp_path, "detect", seed)
    assert_close(trial.run("detect", threshold=0.8, name="hits"), trial.x, 0)
    along_sample = np.pad(np.ones((1, 1, 3)), [(1, 1), (1, 1), (0, 0)])
    want = [
        [f.start, v.start, s.start, s.stop, s.start + trial.x[f, v, s].argmax(), trial.x[f, v, s].max()]
        for f, v, s in ndimage.find_objects(ndimage.label(trial.exact > 0.8, along_sample)[0])
    ]
    with h5py.File(tmp_path / "out.h5") as file:
        columns = [file["hits"][name][()] for name in ("frame", "vector", "start", "stop", "peak", "value")]
    assert np.transpose(columns).tolist() == want
