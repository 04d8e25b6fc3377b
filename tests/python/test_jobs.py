"""Runs each config in configs/ on fresh data from `synth`, and finds the truth that the data states."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import signal

import instruments
from support import ROOT, assert_close, attributes, framepipe, info, read_output

KINDS = {config.stem: config.stem for config in (ROOT / "configs").glob("*.yaml")} | {
    "demo": "fibre",
    "fibre-operator": "fibre-catalogue",
}
SEED = 7  # Not that of data/, on which the configs were tuned.
WAVELENGTH = 1540 / 5e6


class Job:
    def __init__(self, name, folder):
        self.config, self.input, self.output = ROOT / f"configs/{name}.yaml", folder / "in.h5", folder / "out.h5"
        framepipe("synth", KINDS[name], self.input, "--seed", SEED)
        self.truth = table(self.input, "truth")

    def run(self, *settings, without=None):
        """The first frame of the result as [vector, sample], and the coordinates of both."""
        config = self.config
        if without:
            config = self.output.with_suffix(".yaml")
            lines = self.config.read_text().splitlines(keepends=True)
            config.write_text("".join(line for line in lines if not line.startswith(f"  - {without}")))
        flags = [word for text in ("output.plot=false", "output.sync=false", *settings) for word in ("--set", text)]
        framepipe("run", config, self.input, "-o", self.output, "--overwrite", *flags)
        with h5py.File(self.output) as file:
            return read_output(self.output)[0], file["vector"][()], file["sample"][()]


def table(path, group):
    with h5py.File(path) as file:
        return {name: column[()] for name, column in file[group].items()}


def peak_near(image, x, z, place, reach):
    """The coordinates of the largest value within `reach` of a place along both axes."""
    near = (abs(x - place[0]) < reach)[:, None] & (abs(z - place[1]) < reach)
    i, j = np.unravel_index(np.where(near, image, -np.inf).argmax(), image.shape)
    return np.array([x[i], z[j]])


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.mark.parametrize("name", sorted(KINDS))
def test_a_config_runs_as_it_stands_on_data_that_synth_remakes(tmp_path, name):
    kind = KINDS[name]
    example = kind if (ROOT / "data" / kind).is_dir() else next((ROOT / "data").glob(f"{kind}.*")).name
    framepipe("synth", kind, tmp_path / "data" / example)
    for made in (tmp_path / "data").rglob("*.h5"):
        with h5py.File(made) as new, h5py.File(ROOT / made.relative_to(tmp_path)) as kept:
            # Another maths library may round a count the other way.
            assert np.abs(new["data"][()].view("i2") - kept["data"][()].view("i2")).max() <= 1

    (tmp_path / "configs").mkdir()
    text = (ROOT / f"configs/{name}.yaml").read_text()
    (tmp_path / "configs/job.yaml").write_text(text)
    done = framepipe("run", tmp_path / "configs/job.yaml", "--quiet")
    assert done.stderr == ""
    assert list((tmp_path / "out").rglob("*.h5" if "tables:" not in text else "*.csv"))
    assert len(list((tmp_path / "out").glob("*.png"))) == ("plot: true" in text)


def test_synth_is_seeded_and_lists_its_kinds(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        framepipe("synth", "radar-ground", tmp_path / f"{name}.h5", "--seed", seed)
    a, b, c = (read_output(tmp_path / f"{name}.h5") for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)
    assert "--overwrite" in framepipe("synth", "fibre", tmp_path / "a.h5", status=1).stderr
    assert "folder" in framepipe("synth", "fibre-archive", tmp_path / "d.h5", status=2).stderr
    refusal = framepipe("synth", "fiber", tmp_path / "d.h5", status=2).stderr
    assert "did you mean 'fibre'" in refusal
    for text in (refusal, framepipe("synth", "--help").stdout):
        assert [kind for kind in KINDS.values() if f" {kind} " not in text] == []


def test_the_demo_uncovers_the_event(tmp_path):
    job = Job("demo", tmp_path)
    cleaned, x, t = job.run()
    truth = job.truth
    arrivals = truth["origin_time"] + np.hypot(x - truth["position"], truth["distance"]) / truth["speeds"][1]

    def share_picked(data):
        return np.mean(abs(t[data.argmax(axis=1)] - arrivals) < 0.012)

    assert share_picked(read_output(job.input)[0]) < 0.1
    assert share_picked(cleaned) > 0.9


def test_b_mode_shows_echoes_at_their_depths_and_no_ghost(tmp_path):
    job = Job("ultrasound-lines", tmp_path)
    image, x, t = job.run()
    z = t * 1540 / 2
    for wire in zip(job.truth["x"], job.truth["z"], strict=True):
        assert abs(peak_near(image, x, z, wire, 3e-3) - wire).max() < WAVELENGTH / 4
    beyond_the_tissue = z > job.truth["tissue_depth"] + 2e-3
    assert image[:, beyond_the_tissue].max() < -40
    assert job.run("stages.envelope.pad=0")[0][:, beyond_the_tissue].max() > -25


def test_plane_waves_place_targets_within_half_a_wavelength(tmp_path):
    job = Job("ultrasound-plane-waves", tmp_path)
    image, x, z = job.run()
    far_from_all = np.ones(image.shape, bool)
    for target in zip(job.truth["x"], job.truth["z"], strict=True):
        assert np.linalg.norm(peak_near(image, x, z, target, 2.5e-3) - target) < WAVELENGTH / 2
        far_from_all &= np.hypot(x[:, None] - target[0], z - target[1]) > 2e-3
    assert image[far_from_all].max() < -20


def test_colour_doppler_gives_the_flow_speed_within_two_percent(tmp_path):
    job = Job("ultrasound-doppler", tmp_path)
    speeds, x, z = job.run()
    truth = job.truth
    off_axis = abs((z - truth["depth"]) * np.cos(truth["slope"]) + x[:, None] * np.sin(truth["slope"]))
    lumen, tissue = off_axis < truth["radius"] / 2, off_axis > truth["radius"] * 1.5
    assert np.median(speeds[lumen]) == pytest.approx(truth["axial_speed"][0], rel=0.02)
    assert np.median(abs(speeds[tissue])) < truth["axial_speed"] / 10


def test_a_must_file_gives_masked_doppler_and_its_b_mode(tmp_path):
    path, config = tmp_path / "in.mat", tmp_path / "configs/job.yaml"
    framepipe("synth", "ultrasound-must", path, "--seed", SEED)
    config.parent.mkdir()
    config.write_text((ROOT / "configs/ultrasound-must.yaml").read_text())
    framepipe("run", config, path)
    truth = scipy.io.loadmat(path, simplify_cells=True)["truth"]
    speeds, levels = (read_output(tmp_path / f"out/in-{name}.h5")[0] for name in ("flow", "b-mode"))
    with h5py.File(tmp_path / "out/in-flow.h5") as file:
        x, z = file["vector"][()], file["sample"][()]
    off_axis = abs((z - truth["depth"]) * np.cos(truth["slope"]) + x[:, None] * np.sin(truth["slope"]))
    lumen, tissue = off_axis < truth["radius"] / 2, off_axis > truth["radius"] * 1.5
    assert np.nanmedian(speeds[lumen]) == pytest.approx(truth["axial_speed"], rel=0.03)
    assert np.isnan(speeds[lumen]).mean() < 0.05 and np.isnan(speeds[tissue]).mean() > 0.95
    assert np.median(levels[tissue]) > np.median(levels[lumen]) + 10


def test_a_sector_image_shows_its_wires_and_its_cyst(tmp_path):
    job = Job("ultrasound-sector", tmp_path)
    image, x, z = job.run()
    for wire in zip(job.truth["x"], job.truth["z"], strict=True):
        assert np.linalg.norm(peak_near(image, x, z, wire, 2e-3) - wire) < WAVELENGTH / 2
    across, down, radius = job.truth["cyst"]
    off_centre = np.hypot(x[:, None] - across, z - down) / radius
    assert np.median(image[off_centre < 0.5]) < np.median(image[abs(off_centre - 1.5) < 0.3]) - 15


def test_total_focusing_tells_holes_apart(tmp_path):
    job = Job("ultrasound-total-focusing", tmp_path)
    image, x, z = job.run()
    for hole in zip(job.truth["x"], job.truth["z"], strict=True):
        assert np.linalg.norm(peak_near(image, x, z, hole, 1e-3) - hole) < 5900 / 5e6 / 4
    assert z[image.mean(0).argmax()] == pytest.approx(job.truth["back_wall"][0], abs=2e-4)


def as_prodml(part, path):
    """Stores the samples and times of a plain file in the PRODML layout."""
    facts, samples = info(part), read_output(part)[0].T
    start = np.datetime64(facts["start_time"].rstrip("Z"), "us")
    times = start + np.arange(len(samples)) * np.timedelta64(round(1e6 / facts["sample_rate"]), "us")
    with h5py.File(path, "w") as file:
        instruments.prodml(file)
        raw = file["Acquisition/Raw[0]"]
        raw.attrs["OutputDataRate"] = facts["sample_rate"]
        for group in (raw, raw.parent):
            group.attrs["NumberOfLoci"] = samples.shape[1]
        for name, values in (("RawData", samples), ("RawDataTime", times.astype("i8"))):
            kept = dict(raw[name].attrs) | {"Count": values.size}
            kept |= {"PartStartTime": np.bytes_(f"{times[0]}+00:00"), "PartEndTime": np.bytes_(f"{times[-1]}+00:00")}
            del raw[name]
            raw.create_dataset(name, data=values).attrs.update(kept)
    return samples


def test_a_fibre_archive_is_written_back_as_prodml_without_seams(tmp_path):
    framepipe("synth", "fibre-archive", tmp_path / "plain", "--seed", SEED)
    (tmp_path / "raw").mkdir()
    parts = sorted((tmp_path / "plain").iterdir())
    joined = np.concatenate([as_prodml(part, tmp_path / "raw" / part.name) for part in parts])
    framepipe("run", ROOT / "configs/fibre-archive.yaml", tmp_path / "raw", "-o", tmp_path / "out/{stem}.h5")

    samples, times = [], []
    for part in parts:
        with h5py.File(tmp_path / "out" / part.name) as file:
            raw = file["Acquisition/Raw[0]"]
            assert raw.attrs["OutputDataRate"] == 50
            samples.append(raw["RawData"][()])
            times.append(raw["RawDataTime"][()])
    samples, times = np.concatenate(samples), np.concatenate(times)
    assert (np.diff(times) == 20_000).all()
    assert_close(samples, signal.resample_poly(joined.astype(float), 1, 10, padtype="edge"))
    truth = table(parts[0], "truth")
    phase = 2 * np.pi * truth["frequency"] * (times - times[0]) / 1e6
    assert abs(samples[:, 0] - truth["amplitude"] * np.sin(phase))[10:-10].max() < truth["amplitude"] / 20


def test_an_earthquake_triggers_at_its_onset_and_traffic_does_not(tmp_path):
    job = Job("fibre-earthquake", tmp_path)

    def delays(**change):
        _, x, t = job.run(**change)
        events = table(job.output, "events")
        return events["vector"], t[events["start"]] - job.truth["onset"] - x[events["vector"]] / job.truth["speed"]

    channels, after_onset = delays()
    assert len(set(channels)) > 0.9 * 128
    assert abs(after_onset).max() < 0.5 and abs(np.median(after_onset)) < 0.1
    assert (abs(delays(without="fk_filter")[1]) > 1).sum() > 30


def test_ambient_noise_gives_the_wave_speed(tmp_path):
    job = Job("fibre-noise", tmp_path)
    gather, x, lag = job.run()
    arrivals = abs(lag[gather.argmax(axis=1)])
    assert (x @ x) / (x @ arrivals) == pytest.approx(job.truth["speed"][0], rel=0.02)


def test_ground_radar_shows_the_buried_pipe(tmp_path):
    job = Job("radar-ground", tmp_path)
    scan, x, t = job.run()
    depth = t * job.truth["speed"] / 2
    i, j = np.unravel_index(abs(scan).argmax(), scan.shape)
    assert abs(x[i] - job.truth["position"]) < 0.15 and abs(depth[j] - job.truth["depth"]) < 0.02
    assert abs(scan[i, j]) > 20 * rms(scan[:, depth < 0.6])


def test_electrodes_keep_their_spikes_and_lose_the_common_noise(tmp_path):
    job = Job("electrodes", tmp_path)
    truth = job.truth
    silent = np.setdiff1d(np.arange(12), truth["channel"].astype(int))

    def volts(**change):
        counts = job.run(**change)[0]
        assert counts.dtype == np.int16
        return counts * attributes(job.output)["scale_factor"]

    cleaned = volts()
    peaks = cleaned[truth["channel"].astype(int), np.round(truth["time"] * 30000).astype(int)]
    assert np.allclose(peaks, truth["amplitude"], rtol=0.2)
    assert rms(cleaned[silent, 100:-100]) < 1.1 * truth["noise"]
    assert rms(volts(without="shift")[silent, 100:-100]) > 2 * truth["noise"]


def test_radar_finds_each_range_and_speed_and_false_alarms_near_pfa(tmp_path):
    job = Job("radar-doppler", tmp_path)
    job.run()
    events = table(job.output, "events")
    by_range = np.argsort(events["coordinate"])
    assert events["coordinate"][by_range] == pytest.approx(job.truth["range"])
    assert events["position"][by_range] == pytest.approx(job.truth["speed"])

    # The matched filter runs off the end in the last 64 gates, where the noise therefore fades.
    ratios = job.run("stages.cfar.pfa=0.01")[0][:, :-100]
    assert np.mean(ratios > 1) == pytest.approx(0.01, rel=0.25)
    assert np.allclose(np.median(ratios, axis=1), np.median(ratios), rtol=0.3), "the floor differs between speeds"
