"""`beamform` and `doppler` on simulated targets.

The waves here are sums of the elements' wavelets, so the echoes owe nothing to the formulas that form the images.
"""

import h5py
import numpy as np
import pytest

from support import assert_close, attributes, random_array, run_stages

SPEED, CARRIER, RATE, PULSE = 1540.0, 5e6, 2e7, 0.25e-6
WAVELENGTH = SPEED / CARRIER


def row(count, radius=np.inf):
    along = (np.arange(count) - (count - 1) / 2) * WAVELENGTH / 2
    if np.isinf(radius):
        return np.stack([along, 0 * along, 0 * along], 1)
    return radius * np.stack([np.sin(along / radius), 0 * along, np.cos(along / radius) - 1], 1)


def record(elements, firing, points, strengths, samples=512):
    """IQ echoes [transmit, element, sample]. `firing` is [transmit, element], and NaN for a silent one."""
    offsets = np.fft.fftfreq(samples, 1 / RATE)
    pulse = np.exp(-2 * (np.pi * PULSE * offsets) ** 2)
    # The ends of each aperture fire more softly, as they do in scanners.
    active = np.isfinite(firing)
    weights = active * np.sin(np.pi * active.cumsum(1) / (active.sum(1, keepdims=True) + 1))
    ways = np.linalg.norm(points[:, None] - elements, axis=2) / SPEED
    spectra = np.zeros((len(firing), len(elements), samples), "c8")
    for k in np.flatnonzero(pulse > 1e-3):
        turn = -2 * np.pi * (CARRIER + offsets[k])
        phases = (turn * ways).astype("f4")
        paths = np.cos(phases) + 1j * np.sin(phases)
        sent = (weights * np.exp(1j * turn * np.nan_to_num(firing))).astype("c8")
        spectra[..., k] = pulse[k] * (sent @ paths.T * strengths.astype("f4")) @ paths
    return np.fft.ifft(spectra).astype("c8")


def towards(elements, sources):
    """Firing times for waves that pass through or come from the sources, and cross the origin at time 0."""
    sources = np.array(sources)
    leads = np.linalg.norm(sources, axis=1)[:, None] - np.linalg.norm(sources[:, None] - elements, axis=2)
    return np.where(sources[:, 2:] > 0, leads, -leads) / SPEED


def span(middle, reach, count):
    return {"start": middle - reach, "stop": middle + reach, "count": count}


def pixels(grid):
    return np.linspace(grid["start"], grid["stop"], grid["count"])


def images(folder, echoes, options, *after, **keys):
    return run_stages(folder, echoes, [{"beamform": {"carrier": CARRIER, **options}}, *after], sample_rate=RATE, **keys)


LINEAR, CONVEX = row(64), row(64, 0.02)
MATRIX = np.array([[x, y, 0] for x in row(12)[:, 0] * 2 for y in row(12)[:, 0] * 2])
ANGLES = np.array([-0.1, 0.15])
BEHIND, AHEAD, BEYOND = [[-2e-3, 0, -0.01], [1e-3, 0, -0.02]], [[0.8e-3, 0, 5e-3]], [[1e-3, 0, 0.018]]
SWEPT = 1e-7 * np.where(np.arange(64) < 8, np.nan, np.linspace(0, 2, 64) ** 2)[None]
ALONE = np.where(np.eye(16), 0, np.nan)
PAIRS = {"transmitters": np.arange(256) // 16, "receivers": np.arange(256) % 16}
WAVES = {
    "plane": (LINEAR, np.outer(np.sin(ANGLES), LINEAR[:, 0]) / SPEED, {"angles": ANGLES}),
    "diverging": (LINEAR, towards(LINEAR, BEHIND), {"sources": BEHIND}),
    "convex": (CONVEX, towards(CONVEX, BEHIND), {"sources": BEHIND}),
    "past the focus": (LINEAR, towards(LINEAR, AHEAD), {"sources": AHEAD}),
    "before the focus": (LINEAR, towards(LINEAR, BEYOND), {"sources": BEYOND}),
    "firing times": (LINEAR, SWEPT, {"firing_times": [[".nan" if np.isnan(t) else t for t in SWEPT[0]]]}),
    "matrix": (MATRIX, towards(MATRIX, BEHIND), {"sources": BEHIND, "y": span(0.4e-3, WAVELENGTH, 21)}),
    "pairs": (LINEAR[::4], ALONE, PAIRS),
}


@pytest.mark.parametrize("kind", WAVES)
def test_a_point_lands_within_a_tenth_of_a_wavelength(tmp_path, kind):
    elements, firing, options = WAVES[kind]
    target = np.array([1e-3, 0.4e-3, 6e-3] if kind == "matrix" else [1e-3, 0, 0.01])
    echoes = record(elements, firing, target[None], np.ones(1))
    grid = {"x": span(target[0], WAVELENGTH, 41), "z": span(target[2], WAVELENGTH, 41)}
    # Linear interpolation would pull the broad peak towards a sample.
    finer = np.fft.ifft(np.insert(np.fft.fft(echoes), [256] * 1536, 0, axis=2)).astype("c8")
    stage = {"beamform": {"elements": elements, "carrier": CARRIER, "f_number": 0, **grid, **options}}
    image = abs(
        run_stages(tmp_path, finer.reshape(1, -1, 2048) if kind == "pairs" else finer, [stage], sample_rate=4 * RATE)
    )
    plane, column, depth = np.unravel_index(image.argmax(), image.shape)
    y = pixels(options["y"])[plane] if "y" in options else 0
    assert np.linalg.norm([pixels(grid["x"])[column], y, pixels(grid["z"])[depth]] - target) < WAVELENGTH / 10


def test_a_cyst_under_focused_beams_has_30_db_of_contrast(tmp_path):
    rng, elements, depth, radius = np.random.default_rng(0), row(96), 0.012, 2e-3
    points = rng.uniform([-5e-3, 0, depth - 3e-3], [5e-3, 0, depth + 3e-3], (900, 3))
    points = points[np.hypot(points[:, 0], points[:, 2] - depth) > radius]
    foci = np.array([[x, 0, depth] for x in np.linspace(-4e-3, 4e-3, 41)])
    firing = np.where(abs(foci[:, :1] - elements[:, 0]) < depth / 4, towards(elements, foci), np.nan)
    echoes = record(elements, firing, points, rng.standard_normal(len(points)))
    grid = {"x": span(0, 4e-3, 81), "z": span(depth, 1e-3, 21)}
    options = {"elements": elements, "sources": foci, "apodization": "hann", **grid}
    off_centre = np.hypot(pixels(grid["x"])[:, None], pixels(grid["z"]) - depth)

    def contrast(**more):
        power = abs(images(tmp_path, echoes, options | more)[0]) ** 2
        return 10 * np.log10(power[off_centre > 1.3 * radius].mean() / power[off_centre < radius / 2].mean())

    assert contrast() > max(30, contrast(transmit_f_number=0) + 6)


@pytest.mark.parametrize("speed", [0.2, -0.1], ids=["nearing", "leaving"])
def test_a_flow_has_its_speed_and_sign(tmp_path, speed):
    rng, frame_rate = np.random.default_rng(1), 5000
    points, strengths = rng.uniform([-3e-3, 0, 7e-3], [3e-3, 0, 15e-3], (200, 3)), rng.standard_normal(200)
    moved = [points - [0, 0, speed * frame / frame_rate] for frame in range(4)]
    echoes = np.concatenate([record(LINEAR, np.zeros((1, 64)), now, strengths) for now in moved])
    options = {"elements": LINEAR, "f_number": 2, "x": span(0, 2.5e-3, 26), "z": span(0.011, 6e-3, 121)}
    flow = {"doppler": {"window": [5, 5], "threshold": -15}}
    speeds = images(tmp_path, echoes, options, flow, frame_rate=frame_rate)[0]
    assert np.nanmedian(speeds) == pytest.approx(speed, rel=0.03)
    assert np.isnan(speeds[:, :10]).all() and np.isnan(speeds[:, -10:]).all()
    assert attributes(tmp_path / "out.h5")["unit"] == "m/s"


def test_each_plane_of_a_volume_gets_the_map_that_it_gets_alone(tmp_path):
    echoes = random_array(2 * 2 * 4, len(MATRIX), 200, dtype="c8")
    y = span(0, 1e-3, 3)
    options = {"elements": MATRIX, "sources": BEHIND, "x": span(0, 1e-3, 5), "z": span(5e-3, 1e-3, 7)}
    flow = [{"detrend": {"along": "frame", "group": 4}}, {"doppler": {"group": 4, "window": 3}}]
    alone = [images(tmp_path, echoes, options | {"y": plane}, *flow, frame_rate=5000) for plane in pixels(y)]
    volumes = images(tmp_path, echoes, options | {"y": y, "ensemble": 4}, *flow, frame_rate=5000)
    assert_close(volumes.reshape(2, 3, 5, 7), np.stack(alone, 1), 1e-3)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["frame"][()] == pytest.approx(np.repeat([3, 11], 3) / 5000)
