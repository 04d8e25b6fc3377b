"""Where the vectors lie: from the config and from files, through the stages, and into outputs."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest

import instruments
from containers import counts, openephys, refusal, spikeglx, values_of
from support import (
    assert_close,
    command,
    framepipe,
    info,
    random_array,
    read_output,
    run_stages,
    settings,
    write_recording,
)

ORDERS = pytest.mark.parametrize("axes", [("frame", "vector", "sample"), ("frame", "sample", "vector")], ids="-".join)
FOUR_SHANKS = {"~snsGeomMap": "(NP2013,4,250,70)(0:27:0:1)(0:59:15:1)(2:27:30:1)", "imDatPrb_type": 24}


def positions_in(about):
    """In um."""
    return np.array([about[key] for key in ("position_x", "position_y", "position_z") if key in about]).T * 1e6


@ORDERS
@pytest.mark.parametrize(
    "groups", [np.arange(70) // 30, np.arange(70) % 3 * 5, np.arange(70) // 4], ids=["runs", "mixed", "small"]
)
def test_reference_keeps_to_each_group(tmp_path, groups, axes):
    x = random_array(2, 70, 90)
    x[0, 3, :40] = np.nan
    for method, average in (("median", np.nanmedian), ("mean", np.nanmean)):
        want = x - np.stack([average(x[:, groups == group].astype(float), 1) for group in groups], 1)
        assert_close(run_stages(tmp_path, x, [{"reference": {"method": method}}], axes=axes, groups=groups), want)


@ORDERS
@pytest.mark.parametrize("vectors", [300, 1500])
def test_neighbours_in_any_order_and_three_dimensions(tmp_path, vectors, axes):
    x, grid = random_array(1, vectors, 20), np.indices((vectors // 20, 5, 4)).reshape(3, -1).T
    positions, groups = 1e-5 * np.random.default_rng(0).permutation(grid), np.arange(vectors) % 2
    apart = np.where(groups[:, None] == groups, np.linalg.norm(positions[:, None] - positions, axis=2), np.inf)
    sites = {"axes": axes, "positions": positions, "groups": groups}
    for method in ("median", "mean"):
        want = x - np.stack([getattr(np, method)(x[:, (row > 0) & (row < 25e-6)].astype(float), 1) for row in apart], 1)
        assert_close(run_stages(tmp_path, x, [{"reference": {"method": method, "outer": "25 um"}}], **sites), want)
    bad = np.flatnonzero(positions[:, 0] < 6e-5)
    weights = np.exp(-((apart / 1e-5) ** 1.3))
    weights[:, bad] = 0
    want = x.astype(float)
    want[0, bad] = weights[bad] @ x[0] / weights[bad].sum(1, keepdims=True)
    stages = [{"bad_vectors": {"indices": bad}}, {"fill": {"method": "nearby", "distance": 1e-5}}]
    assert_close(run_stages(tmp_path, x, stages, **sites), want)


@pytest.mark.parametrize(
    ("stage", "keys", "words"),
    [
        ("reference", {"positions": [[0, 0]] * 5}, "5 rows of 2, but there are 6 vectors"),
        ("reference", {"groups": [0, 1]}, "2 values, but there are 6 vectors"),
        ("reference", {"groups": list(range(6))}, "alone in its group"),
        ("reference outer=1", {}, "input.positions or input.vector_step"),
        ("reference outer=1", {"positions": [0, 1, 2, 3, 4, 9]}, "vector 5, whose next is 5 m away"),
        ("reference inner=1", {"vector_step": 1}, "needs an outer"),
        ("fill method=nearby", {}, "distance"),
        ("shift by=probe", {"sample_rate": 10}, "delays of these 6 vectors are not known"),
        ("strain gauge=12m", {"vector_step": 2}, "6 steps, but the 6 vectors have only 5"),
        ("bad_vectors indices=6", {}, "0 to 5"),
    ],
)
def test_mistakes_are_told_with_their_numbers(tmp_path, stage, keys, words):
    path = write_recording(tmp_path / "in.h5", random_array(1, 6, 9))
    assert (
        words
        in framepipe("apply", path, tmp_path / "out.h5", *stage.split(), *settings("input", **keys), status=2).stderr
    )


@pytest.mark.parametrize("suffix", ["h5", "npy", "zarr"])
def test_many_sites_pass_through_pipes_and_outputs(tmp_path, suffix):
    positions, groups = random_array(9000, 3, dtype="f8"), np.arange(9000) % 7
    path = write_recording(tmp_path / "in.h5", random_array(1, 9000, 2))
    with h5py.File(path, "a") as file:
        file["at"], file["shank"] = positions.T, groups
        file["at"].attrs["units"] = "um"
    keys = settings("input", dataset="x", positions={"dataset": "at"}, groups={"dataset": "shank"})
    stream = subprocess.run(command("apply", path, "-", *keys), capture_output=True, check=True).stdout
    out = tmp_path / f"out.{suffix}"
    subprocess.run(command("apply", "-", out, "select", "along=vector", "start=5"), input=stream, check=True)
    assert_close(positions_in(info(out)), positions[5:], 1e-15)
    assert info(out)["group"] == groups[5:].tolist()


def test_strain_lies_between_its_vectors(tmp_path):
    path = write_recording(tmp_path / "in.h5", random_array(1, 6, 9))
    keys = settings("input", vector_step=-2, vector_start=10, positions=[0, 1, 2, 3, 4, 5])
    for before, after in (("m/s", "1/s"), ("rad", "rad/m")):
        values_of(path, "gain", f"unit={before}", "strain", "gauge=6m", flags=keys)
        about = info(tmp_path / "out.h5")
        assert (about["unit"], about["vector_start"], about["position_x"]) == (after, 7, [1.5, 2.5, 3.5])


def test_a_stack_lies_at_the_centre_of_its_vectors(tmp_path):
    positions = [[0, 0], [3, 0], [0, 6], [3, 6], [0, 12]]
    run_stages(tmp_path, random_array(1, 5, 9), [{"stack": {"along": "vector", "size": 3}}], positions=positions)
    about = info(tmp_path / "out.h5")
    assert (about["position_x"], about["position_y"]) == ([1, 1.5], [2, 9])


def test_other_shanks_are_a_break(tmp_path):
    spikeglx(tmp_path / "a.ap.bin", counts(4, 50), firstSample=0, **FOUR_SHANKS)
    moved = FOUR_SHANKS | {"~snsGeomMap": "(NP2013,4,250,70)(0:27:0:1)(0:59:15:1)(1:277:30:1)"}
    spikeglx(tmp_path / "b.ap.bin", counts(4, 50), firstSample=50, **moved)
    done = framepipe("apply", tmp_path, f"{tmp_path}/out/", *settings("input", continuous=True))
    assert "the probe" in done.stderr


def test_the_probe_file_comes_and_goes_with_its_samples(tmp_path):
    path = spikeglx(tmp_path / "a.ap.bin", counts(4, 50), **FOUR_SHANKS)
    out, probe = tmp_path / "out.bin", tmp_path / "out.bin.probe.json"
    probe.write_text("mine")
    assert "did not write" in framepipe("apply", path, out, "--overwrite", status=1).stderr
    assert probe.read_text() == "mine" and not out.exists()
    probe.unlink()
    for _ in range(2):
        framepipe("apply", path, out, "select", "along=vector", "indices=[2,0]", "--overwrite")
    want = {"chanMap": [0, 1], "xc": [527, 27], "yc": [30, 0], "kcoords": [2, 0], "n_chan": 2}
    assert json.loads(probe.read_text()) == want
    framepipe("apply", path, out, "fft", "along=vector", "abs", "--overwrite")
    assert not probe.exists()


@pytest.mark.parametrize(
    ("keys", "delays"),
    [
        ({"imDatPrb_type": 0, "snsSaveChanSubset": "1,5,47,768"}, np.r_[0, 2, 11] / 13),
        ({"imDatPrb_type": 0, "snsSaveChanSubset": "385,389,431,768", "snsApLfSy": "0,3,1"}, np.r_[0, 2, 11] / 12),
        ({"snsSaveChanSubset": "all"}, np.r_[0, 0, 1] / 16),
        ({"imDatPrb_type": 3010, "~muxTbl": "(2,4)(2 7)(3 4)(0 5)(1 6)"}, np.r_[2, 3, 0] / 4),
        ({"imDatPrb_type": 3010}, None),
        ({"catGTCmdline0": "<CatGT -ap>"}, None),
    ],
)
def test_spikeglx_delays(tmp_path, keys, delays):
    about = info(spikeglx(tmp_path / "a.bin", counts(4, 50), **keys), *settings("input", calibrate=False))
    if delays is None:
        assert "sampling_delay" not in about
    else:
        assert np.multiply(about["sampling_delay"], about["sample_rate"]) == pytest.approx(delays)


def test_channels_are_aligned_once_at_any_rate(tmp_path):
    t, late = np.arange(2000), np.c_[np.arange(32) // 2 / 16]
    path = spikeglx(tmp_path / "a.bin", np.round(8000 * np.sin(0.3 * (t + np.r_[late, [[0]]]))).astype("i2"))
    framepipe("apply", path, tmp_path / "half.h5", "decimate", "factor=2", "shift", "by=probe")
    once = read_output(tmp_path / "half.h5")[0]
    assert_close(once[:, 70:-70], np.tile(once[0, 70:-70], (32, 1)), 2e-4)
    assert np.array_equal(values_of(tmp_path / "half.h5", "shift", "by=probe")[0], once)
    mixed = framepipe(
        "apply", path, tmp_path / "never.h5", "stack", "along=vector", "size=3", "shift", "by=probe", status=2
    )
    assert "not known" in mixed.stderr
    baseband = framepipe(
        "apply", path, tmp_path / "never.h5", "demodulate", "frequency=9", "shift", "by=probe", status=2
    )
    assert "before any transform or demodulate" in baseband.stderr


@pytest.mark.parametrize("name", ["p2_g0_t0", "Noise_g0_t0"])
def test_old_spikeglx_headers_agree_with_probeinterface(tmp_path, samples, name):
    probe = pytest.importorskip("probeinterface").read_spikeglx(samples / "other" / f"{name}.imec0.ap.meta")
    shutil.copy(samples / "other" / f"{name}.imec0.ap.meta", tmp_path / "a.ap.meta")
    counts(385, 4).tofile(tmp_path / "a.ap.bin")
    positions = positions_in(info(tmp_path / "a.ap.bin"))
    assert_close(positions - positions.min(0), probe.contact_positions, 1e-12)


def probe_element(part, shanks, enabled=1):
    def listed(tag, values):
        return f"<{tag} " + "\n ".join(f'CH{c}="{value}"' for c, value in enumerate(values)) + "/>"

    lists = listed("CHANNELS", [f"0:{shank}" for shank in shanks])
    lists += listed("ELECTRODE_XPOS", 250 * shanks + 8) + listed("ELECTRODE_YPOS", 15 * np.arange(len(shanks)))
    return f'<NP_PROBE probe_part_number="{part}" isEnabled="{enabled}">{lists}</NP_PROBE>'


def test_openephys_takes_the_probe_of_its_stream(tmp_path):
    shanks, order = np.arange(12) // 4, np.r_[11, :11]
    streams = "".join(f'<STREAM name="{name}"/>' for name in ("ProbeA-AP", "ProbeA-LFP", "ProbeB-AP", "ProbeB-LFP"))
    probes = probe_element("NP2013", shanks, 0) + probe_element("NP1000", 0 * shanks) + probe_element("NP1010", shanks)
    (tmp_path / "settings_2.xml").write_text(
        f'<PROCESSOR name="Neuropix-PXI">{streams}<EDITOR>{probes}</EDITOR></PROCESSOR>'
    )
    mapped = (counts(12, 9), {f"LFP{c + 1}": "uV" for c in order}, range(9))
    some = (counts(2, 9), {"AP3": "uV", "AP4": "uV"}, range(9))
    folder = openephys(
        tmp_path / "experiment2/recording1",
        **{"Neuropix-PXI-100.ProbeB-LFP": mapped, "Neuropix-PXI-100.ProbeA-AP": some},
    )
    about = info(folder)
    assert_close(positions_in(about), np.c_[250 * shanks + 8, 15 * np.arange(12)][order], 1e-12)
    assert about["group"] == shanks[order].tolist()
    assert np.multiply(about["sampling_delay"], 2500) == pytest.approx(order // 2 / 12)
    about = info(folder, *settings("input", dataset="Neuropix-PXI-100.ProbeA-AP"))
    assert "position_x" not in about and "positions are not known" in about["notes"][0]


def test_nwb_electrode_table(tmp_path):
    with h5py.File(path := tmp_path / "in.nwb", "w") as file:
        instruments.nwb(file)
        table = file.create_group("general/extracellular_ephys/electrodes")
        table["group_name"] = ["shank b"] * 26 + ["shank a"] * 6
        table["rel_x"], table["rel_y"], table["rel_z"] = np.zeros(32), 20.0 * np.arange(32), np.full(32, np.nan)
        table["x"] = 1000.0 + np.arange(32)
    assert_close(positions_in(info(path)), np.c_[np.zeros(12), 20 * np.arange(20, 32)], 1e-12)
    framepipe(
        "apply",
        path,
        copy := tmp_path / "copy.nwb",
        "select",
        "along=vector",
        "start=5",
        *settings("output", layout="source"),
    )
    assert info(copy)["group"] == [0] + [1] * 6
    with h5py.File(path, "a") as file:
        file["general/extracellular_ephys/electrodes/rel_y"][:] = 0
    assert_close(positions_in(info(path)), np.c_[1020:1032], 1e-12)
    assert "12 vectors" in refusal(path, status=2, positions=[1, 2])
