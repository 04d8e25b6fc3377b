"""`beamform` follows what a file says of its probe and its waves, through any stages before it, or it stops."""

import subprocess

import h5py
import numpy as np
import pytest
import scipy.io

from support import attributes, command, framepipe, info, read_output, settings

SPEED, RATE = 1500.0, 25e6
X = (np.arange(16) - 7.5) * 5e-4
LINEAR = np.stack([X, 0 * X, 0 * X], 1)
CONVEX = np.stack([X, 0 * X, -20 * X**2], 1)
MATRIX = np.stack([np.tile(X[::2], 2), np.repeat([0, 1e-3], 8), 0 * X], 1)
TARGET = np.array([2e-3, 0, 12e-3])
ANGLES = np.array([-0.2, 0, 0.15])
GRID = ["x={start: 0, stop: 4mm, count: 21}", "z={start: 11mm, stop: 13mm, count: 41}", "f_number=0"]


def echoes(angles, probe=LINEAR, late=0.0):
    """One bell for each transmit and element. `late` is when each wave passes the origin."""
    outward = (np.sin(angles) * TARGET[0] + np.cos(angles) * TARGET[2]) / SPEED + late
    arrivals = outward[:, None] + np.linalg.norm(probe - TARGET, axis=1) / SPEED
    return np.exp(-(((np.arange(600) / RATE - arrivals[..., None]) / 2e-7) ** 2)).astype("f4")


def echoes_by(outward, probe=LINEAR):
    """Likewise for any waves, from the times at which they reach the target."""
    return echoes(np.zeros(len(outward)), probe, np.array(outward) - TARGET[2] / SPEED)


def ways(points, place):
    return np.linalg.norm(np.subtract(points, place), axis=-1)


def store(path, group, members):
    with h5py.File(path, "a") as file:
        file.require_group(group).update({name: value for name, value in members.items() if value is not None})
    return path


def uff(path, probe=LINEAR, angles=ANGLES, images=1, waves=None, **more):
    """`waves` has members that differ from a plane wave's, by the transmit's number."""
    data = np.stack([echoes(angles, probe)] * images)
    members = {"data": data, "sampling_frequency": RATE, "sound_speed": SPEED, "initial_time": 0.0}
    members["probe/geometry"] = np.vstack([probe.T, np.zeros((4, len(probe)))])
    for i, angle in enumerate(angles):
        wave = {"wavefront": 0, "source/azimuth": angle, "source/distance": 0.0} | (waves or {}).get(i, {})
        members |= {f"sequence/sequence_{i + 1:04}/{name}": value for name, value in wave.items()}
    with h5py.File(store(path, "channel_data", members | more), "a") as file:
        file["channel_data"].attrs["class"] = "uff.channel_data"
    return path


def zea(path, probe=LINEAR, track=0, images=1, peak=0.0, outward=None, **more):
    firing = (np.outer(np.sin(ANGLES), probe[:, 0]) + np.outer(np.cos(ANGLES), probe[:, 2])) / SPEED
    first = firing.min(axis=1)
    scan = {"sampling_frequency": RATE, "center_frequency": 5e6, "sound_speed": SPEED, "polar_angles": ANGLES}
    scan |= {"t0_delays": firing - first[:, None], "focus_distances": np.zeros(3), "initial_times": np.zeros(3)}
    heard = echoes(ANGLES, probe, peak - first) if outward is None else echoes_by(outward, probe)
    data = np.stack([heard.transpose(0, 2, 1)[..., None]] * images)
    store(path, f"tracks/track_{track}", {"data/raw_data": data})
    store(path, "probe", {"probe_geometry": probe} if track == 0 else {})
    return store(path, f"tracks/track_{track}/scan", scan | more)


def picmus(path, probe=LINEAR):
    data = echoes(ANGLES, probe)
    members = {"data/real": data, "data/imag": -0.0 * data, "angles": ANGLES, "probe_geometry": probe.T}
    return store(path, "US/US_DATASET0000", members | {"sampling_frequency": RATE, "sound_speed": SPEED})


def pybf(path, mode="PW_3_9", rows=1):
    # The format has no speed of sound, and its simulated waves pass the origin at time 0.
    shots = {f"rf_data/frame_{f}/shot_{s + 1}": shot for f in (1, 2, 3) for s, shot in enumerate(echoes(ANGLES))}
    store(path, "data", shots | {"f_sampling": RATE, "fps": 50.0, f"tx_mode/{mode}": ANGLES})
    store(path, "sim_params", {"start_time": 0.0})
    probe = {"x_pitch": 5e-4, "x_num_of_elements": 16 / rows, "y_pitch": 5e-4, "y_num_of_elements": rows}
    return store(path, "trans_params", probe)


def form(path, before="", *options, status=0):
    words = [*before.split(), "beamform", *GRID, *options]
    return framepipe("apply", path, path.with_name("image.h5"), *words, "--overwrite", "-q", status=status).stderr


def assert_focused(path, before="", *options, echoes_each=48, images=1):
    assert form(path, before, *options) == ""
    result = read_output(path.with_name("image.h5"))
    assert len(result) == images
    for image in result:
        assert image[10, 20] == pytest.approx(echoes_each, rel=0.04) and image[10, 20] > 0.99 * image.max()


@pytest.mark.parametrize("write", [uff, zea, picmus])
def test_the_shape_of_the_probe(tmp_path, write):
    assert_focused(write(tmp_path / "linear.h5"))
    assert_focused(write(tmp_path / "convex.h5", CONVEX))
    assert "curved" in form(tmp_path / "convex.h5", "", "pitch=0.5mm", status=2)
    assert_focused(write(tmp_path / "matrix.h5", MATRIX))
    assert_focused(tmp_path / "matrix.h5", "select along=vector stop=8", echoes_each=24)


def test_a_straight_probe_may_lie_off_the_origin(tmp_path):
    assert_focused(uff(tmp_path / "in.h5", LINEAR + np.array([0, 0, 1e-3])))


def test_a_probe_that_states_only_its_pitch_and_radius(tmp_path):
    probe = {"probe/geometry": None, "probe/pitch": 5e-4, "probe/N": 16}
    assert_focused(uff(tmp_path / "linear.h5", **probe))
    turns = (np.arange(16) - 7.5) * 2 * np.arcsin(2.5e-4 / 0.01)
    arc = 0.01 * np.stack([np.sin(turns), 0 * X, np.cos(turns) - 1], 1)
    assert_focused(uff(tmp_path / "convex.h5", arc, **probe, **{"probe/radius": 0.01}))


def test_elements_face_away_from_their_curve_unless_the_file_says_otherwise(tmp_path):
    def heard(turns):
        off = np.arctan2(TARGET[0] - X, TARGET[2] - CONVEX[:, 2]) - turns
        return 3 * np.count_nonzero(4 * abs(np.tan(off)) <= 1)

    def centre(path):
        framepipe("apply", path, tmp_path / "image.h5", "beamform", *GRID[:2], "f_number=2", "--overwrite")
        return read_output(tmp_path / "image.h5")[0, 10, 20]

    assert centre(uff(tmp_path / "a.h5", CONVEX)) == pytest.approx(heard(np.arctan(40 * X)), rel=0.04)
    table = np.vstack([CONVEX.T, -40 * X, np.zeros((3, 16))])
    assert centre(uff(tmp_path / "b.h5", CONVEX, **{"probe/geometry": table})) == pytest.approx(
        heard(-40 * X), rel=0.04
    )


@pytest.mark.parametrize("kept", [[0, 1, 7, 15], [9, 2, 15, 4, 11, 0]])
def test_elements_of_an_arc_face_the_same_way_whichever_are_kept(tmp_path, kept):
    turns = X / 0.01
    arc = 0.01 * np.stack([np.sin(turns), 0 * X, np.cos(turns) - 1], 1)
    images = []
    for i, stated in enumerate((0 * turns, turns)):
        table = np.vstack([arc.T, stated, np.zeros((3, 16))])
        path = uff(tmp_path / f"{i}.h5", arc, **{"probe/geometry": table})
        stages = [
            "select",
            "along=vector",
            f"indices={kept}",
            "beamform",
            *GRID[:2],
            "f_number=0.5",
            "apodization=hann",
        ]
        framepipe("apply", path, tmp_path / "image.h5", *stages, "--overwrite")
        images.append(read_output(tmp_path / "image.h5"))
    assert images[1].max() > 1 and np.allclose(*images, atol=1e-4)


def spherical(x, z):
    return {"wavefront": 1, "source/distance": np.hypot(x, z), "source/azimuth": np.arctan2(x, z)}


@pytest.mark.parametrize(
    ("wave", "way"),
    [
        (spherical(2e-3, 0.02), np.hypot(2e-3, 0.02) - 8e-3),
        (spherical(2e-3, 5e-3), np.hypot(2e-3, 5e-3) + 7e-3),
        (spherical(0, -5e-3), np.hypot(2e-3, 0.017) - 5e-3),
        (spherical(2e-3, 0) | {"delay": 2e-3 / SPEED}, 0.012),
        ({"wavefront": None, "source/distance": 0.0}, np.hypot(2e-3, 0.012)),
        ({"wavefront": 2}, 0),
        ({"source/azimuth": 0, "source/elevation": 0.5}, 0.012 * np.cos(0.5)),
    ],
    ids=["focused", "past the focus", "diverging", "one element", "origin", "photoacoustic", "oblique"],
)
def test_uff_waves_that_are_not_plane(tmp_path, wave, way):
    data = np.concatenate([echoes(ANGLES[:2]), echoes_by([way / SPEED])])[None]
    path = uff(tmp_path / "in.h5", waves={0: {"wavefront": 1, "source/distance": np.inf}, 2: wave}, data=data)
    assert_focused(path)
    assert_focused(path, "select along=frame stop=2", echoes_each=32)
    assert_focused(path, "select along=frame step=-2", echoes_each=32)
    assert "mixed" in form(path, "stack along=frame", status=2)
    if way != 0:
        assert "plane waves" in form(path, "stack along=frame", "angles=0", status=2)


def test_uff_beams_leave_from_their_origin(tmp_path):
    def directions(name, waves):
        return info(uff(tmp_path / name, waves=dict(enumerate(waves)))).get("directions", [0, 0, 0])

    fan = [spherical(0.02 * np.sin(angle), 0.02 * np.cos(angle)) for angle in ANGLES]
    assert directions("fan.h5", fan) == pytest.approx(ANGLES)
    side_by_side = [spherical(x, 0.02) for x in (-1e-3, 0, 2e-3)]
    assert directions("row.h5", side_by_side) == [0, 0, 0]
    steered = [wave | {"origin/distance": 1e-3, "origin/azimuth": np.pi / 2} for wave in side_by_side]
    assert directions("steered.h5", steered) == pytest.approx(np.arctan([-0.1, -0.05, 0.05]))


FOCUS, BEHIND = np.array([2e-3, 0, 5e-3]), np.array([0, 0, -5e-3])
FOCUSING = (ways(LINEAR, FOCUS).max() - ways(LINEAR, FOCUS)) / SPEED
PAST_FOCUS = (ways(LINEAR, FOCUS).max() + 7e-3) / SPEED
SPREADING = ways(LINEAR, BEHIND) / SPEED
STATED_FOCUS = {"focus_distances": [5e-3] * 3, "transmit_origins": [[2e-3, 0, 0]] * 3}


@pytest.mark.parametrize(
    ("times", "outward", "scan"),
    [
        (FOCUSING, PAST_FOCUS, STATED_FOCUS),
        (0 * X, PAST_FOCUS, STATED_FOCUS),
        (FOCUSING, PAST_FOCUS, {"focus_distances": [0.03] * 3}),
        (SPREADING, ways(TARGET, BEHIND) / SPEED, {"focus_distances": [-5e-3] * 3}),
        (SPREADING, ways(TARGET, BEHIND) / SPEED, {}),
        (0 * X, ways(TARGET, LINEAR[1]) / SPEED, {"tx_apodizations": np.eye(16)[[1, 1, 1]]}),
    ],
    ids=["focus", "no times", "wrong focus", "diverging", "only times", "one element"],
)
def test_zea_waves_that_are_not_plane(tmp_path, times, outward, scan):
    path = zea(tmp_path / "in.h5", outward=[outward] * 3, t0_delays=[times] * 3, polar_angles=np.zeros(3), **scan)
    assert_focused(path, "", "transmit_f_number=0")
    assert_focused(path, "select along=vector start=8", "transmit_f_number=0", echoes_each=24)


def save_matlab(path, variables, version):
    if version == 5:
        scipy.io.savemat(path, variables, do_compression=True)
        return path

    def add(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                add(group.create_group(name), value)
            else:
                group[name] = np.atleast_2d(value).T

    with h5py.File(path, "w") as file:
        add(file, variables)
    return path


@pytest.mark.parametrize("version", [5, 7.3])
def test_a_must_file_states_its_curve_and_firing_times(tmp_path, version):
    turns = (np.arange(16) - 7.5) * 2 * np.arcsin(2.5e-4 / 0.02)
    arc = 0.02 * np.stack([np.sin(turns), 0 * X, np.cos(turns) - np.cos(turns[0])], 1)
    firing = np.array([SPREADING, np.where(X < 0, 1e-6, np.nan)])
    heard = echoes_by(np.nanmin(firing + ways(arc, TARGET) / SPEED, 1), arc)[..., 100:]
    param = {"fs": RATE, "t0": 100 / RATE, "fc": 5e6, "pitch": 5e-4, "radius": 0.02, "c": SPEED, "PRF": 1e3}
    variables = {"RF": np.tile(heard, (2, 1, 1)).T, "param": param | {"TXdelay": firing}}
    path = save_matlab(tmp_path / "in.mat", variables, version)
    assert info(path)["format"] == "must"
    assert_focused(path, echoes_each=32, images=2)
    assert attributes(tmp_path / "image.h5")["frame_step"] == pytest.approx(2e-3)
    assert_focused(path, "select along=frame start=1 step=2", echoes_each=16, images=2)


@pytest.mark.parametrize("version", [5, 7.3])
def test_a_brain_file_states_its_pairs(tmp_path, version):
    tx, rx = np.triu_indices(16)
    heard = echoes_by(ways(LINEAR, TARGET) / SPEED)[tx, rx, 100:]
    capture = {"time_data": heard.T, "time": np.arange(100, 600)[:, None] / RATE, "tx": tx + 1.0, "rx": rx + 1.0}
    capture["array"] = {"el_xc": X, "el_yc": 0 * X, "el_zc": 0 * X}
    assert "sound_speed" in form(save_matlab(tmp_path / "bare.mat", {"exp_data": capture}, version), status=2)
    capture["material"] = {"vel_spherical_harmonic_coeffs": SPEED}
    path = save_matlab(tmp_path / "in.mat", {"exp_data": capture}, version)
    assert_focused(path, echoes_each=136)
    assert_focused(path, "select along=vector start=120", echoes_each=16)
    for before in ("stack along=vector size=2", "shift along=vector by=1"):
        assert "pairs" in form(path, before, "pitch=0.5mm", status=2)


@pytest.mark.parametrize("stated", [None, -ANGLES], ids=["absent", "wrong"])
def test_zea_goes_by_its_firing_times(tmp_path, stated):
    assert_focused(zea(tmp_path / "in.h5", polar_angles=stated))


def test_zea_waits_for_the_peak_of_each_pulse(tmp_path):
    peaks = np.array([0.6e-6, 1.1e-6, 0.6e-6])
    since = np.arange(600) / 250e6 - peaks[:, None]
    waveforms = np.exp(-((since / 2.5e-7) ** 2)) * np.sin(2 * np.pi * 5e6 * since)
    assert_focused(zea(tmp_path / "table.h5", peak=peaks, waveforms_two_way=waveforms))
    older = {f"waveforms_two_way/waveform_{i:03}": waveforms[i] for i in range(2)}
    assert_focused(zea(tmp_path / "groups.h5", peak=peaks, tx_waveform_indices=[0, 1, 0], **older))


def test_the_times_of_transmits(tmp_path):
    assert info(uff(tmp_path / "uff.h5", PRF=4000.0))["frame_step"] == pytest.approx(250e-6)

    path = zea(tmp_path / "zea.h5", images=3, time_to_next_transmit=[[1e-4, 1e-4, 8e-4]] * 3)
    assert_focused(path, images=3)
    assert attributes(tmp_path / "image.h5")["frame_step"] == pytest.approx(1e-3)

    path = zea(tmp_path / "tracks.h5", time_to_next_transmit=[[1e-4] * 3])
    zea(path, track=1, time_to_next_transmit=[[3e-4] * 3])
    second = info(
        store(path, "/", {"track_schedule": [0, 1] * 3}), *settings("input", dataset="tracks/track_1/data/raw_data")
    )
    assert (second["frame_start"], second["frame_step"]) == pytest.approx((1e-4, 4e-4))


def test_pybf_gives_each_shot_its_own_angle(tmp_path):
    path, speed = pybf(tmp_path / "in.h5"), f"sound_speed={SPEED}"
    assert_focused(path, "", speed, images=3)
    for shot in (1, 3):
        flags = settings("input", dataset=f"/data/rf_data/frame_*/shot_{shot}")
        assert_focused(path, "", speed, *flags, echoes_each=16, images=3)
        assert attributes(tmp_path / "image.h5")["frame_step"] == pytest.approx(0.02)
    assert "diverging" in form(pybf(tmp_path / "diverging.h5", "DW_3"), status=2)
    assert "matrix" in form(pybf(tmp_path / "matrix.h5", rows=2), "", "pitch=0.5mm", status=2)


def test_an_output_and_a_pipe_remember_the_probe_and_the_waves(tmp_path):
    fired = zea(tmp_path / "fired.h5", outward=[ways(TARGET, BEHIND) / SPEED] * 3, t0_delays=[SPREADING] * 3)
    for path in uff(tmp_path / "curved.h5", CONVEX), fired:
        framepipe("apply", path, tmp_path / "between.h5", "gain", "--overwrite")
        assert_focused(tmp_path / "between.h5")
        with path.with_suffix(".stream").open("wb") as stream:
            subprocess.run(command("apply", path, "-", "gain"), stdout=stream, check=True)
        assert_focused(path.with_suffix(".stream"))


@pytest.mark.parametrize(
    ("before", "echoes_each", "images"),
    [
        ("select along=frame start=2 step=3", 16, 4),
        ("select along=frame start=3", 48, 3),
        ("select along=frame step=2", 48, 2),
        ("select along=frame step=-1", 48, 4),
        ("select along=frame indices=[2,0,5,3]", 32, 2),
        ("select along=frame step=3 stack along=frame size=2", 16, 2),
        ("select along=frame step=3 smooth along=frame window=3", 16, 4),
        ("stats along=frame", 48, 4),
        ("select along=vector step=-2", 24, 4),
        ("stack along=vector size=2", 23, 4),  # The echoes of a pair come a little apart.
        ("resample along=vector up=2", 96, 4),
    ],
)
def test_the_geometry_follows_the_stages(tmp_path, before, echoes_each, images):
    assert_focused(uff(tmp_path / "in.h5", images=4), before, echoes_each=echoes_each, images=images)


@pytest.mark.parametrize(
    ("before", "word"),
    [
        ("stack along=frame size=3", "angles"),
        ("decimate along=frame factor=2", "angles"),
        ("smooth along=frame window=2", "angles"),
        ("shift along=frame by=1", "angles"),
        ("demean along=frame", "angles"),
        ("split size=300", "angles"),
        ("shift along=vector by=2", "elements"),
    ],
)
def test_stages_that_void_the_geometry_stop_it(tmp_path, before, word):
    assert word in form(uff(tmp_path / "in.h5", images=4), before, status=2)


def test_a_copy_that_would_state_the_wrong_angles_is_refused(tmp_path):
    path, copy = uff(tmp_path / "in.h5", images=2), settings("output", layout="source")
    blend = ["smooth", "along=frame", "window=2"]
    assert "angles" in framepipe("apply", path, tmp_path / "copy.h5", *blend, *copy, status=2).stderr
    framepipe("apply", path, tmp_path / "copy.h5", "gain", "factor=2", *copy)
    assert_focused(tmp_path / "copy.h5", echoes_each=96, images=2)


@pytest.mark.parametrize("change", ["start=1us", "step=50ns"])
def test_a_copy_that_would_state_the_old_times_is_refused(tmp_path, change):
    path, copy = uff(tmp_path / "in.h5"), settings("output", layout="source")
    assert "along sample" in framepipe("apply", path, tmp_path / "copy.h5", "axis", change, *copy, status=2).stderr


def test_a_carrier_that_a_stage_has_lost_is_asked_for(tmp_path):
    before = "demodulate frequency=5MHz" + 2 * " swap roles=[frame,sample]"
    assert "set carrier" in form(uff(tmp_path / "in.h5"), before, "angles=0", status=2)


def test_a_sector_keeps_the_speed_of_sound_for_doppler(tmp_path):
    fan = f"axis speed={SPEED} axis along=vector start=-8deg step=1deg scan_convert".split()
    framepipe("apply", uff(tmp_path / "in.h5"), tmp_path / "sector.h5", *fan, *GRID[:2])
    assert attributes(tmp_path / "sector.h5")["geometry_sound_speed"] == SPEED


def test_degrees_without_their_unit_are_refused(tmp_path):
    assert "-5 deg" in form(uff(tmp_path / "linear.h5"), "", "angles=[-5,0,5]", status=2)
    assert "20 deg" in form(uff(tmp_path / "convex.h5", CONVEX), "", "directions=20", status=2)


def test_given_angles_keep_the_delays_of_their_frames(tmp_path):
    path = zea(tmp_path / "in.h5", peak=1e-6, t_peak=[1e-6])
    assert_focused(path, "", f"angles={list(map(float, ANGLES))}")
    assert "delays" in form(path, "", "angles=0", status=2)


def test_units_beside_the_numbers_of_a_probe(tmp_path):
    path = picmus(tmp_path / "in.h5")
    units = {"angles": ("deg", 180 / np.pi), "probe_geometry": ("mm", 1e3), "sampling_frequency": ("MHz", 1e-6)}
    with h5py.File(path, "a") as file:
        recording = file["US/US_DATASET0000"]
        for name, (unit, factor) in (units | {"sound_speed": ("mm/us", 1e-3)}).items():
            recording.create_dataset(name, data=recording.pop(name)[()] * factor).attrs["unit"] = unit
    assert_focused(path)
    with h5py.File(path, "a") as file:
        file["US/US_DATASET0000/probe_geometry"].attrs["unit"] = "wavelengths"
    assert "pitch" in form(path, status=2)
