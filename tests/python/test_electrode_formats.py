"""SpikeGLX and Open Ephys."""

import shutil

import numpy as np
import pytest

from containers import counts, openephys, refusal, spikeglx, values_of
from support import assert_close, attributes, framepipe, info, read_output, settings

TABLE = "(0,4)" + "".join(
    f"({i} 0 0 {ap} {lf} 1)" for i, (ap, lf) in enumerate([(50, 1), (100, 2), (250, 4), (500, 5)])
)
FIRST_PROBE = {"imDatPrb_type": None, "imMaxInt": None, "~imroTbl": TABLE}
CARD = {"typeThis": "nidq", "niSampRate": 25000, "niAiRangeMax": 5, "niMNGain": 200, "niMAGain": 2}
DEVICES = {  # The keys, and the volts per count.
    "2.0": ({"~imroTbl": "(24,3)(0 0 0 0 7)(1 0 0 0 8)(2 0 0 0 9)", "imDatPrb_type": 24}, 0.5 / 8192 / 80),
    "stated": ({"imDatPrb_type": 2013, "imChan0apGain": 100, "imMaxInt": 2048}, 0.5 / 2048 / 100),
    "ap": (FIRST_PROBE | {"snsSaveChanSubset": "0,2:3,8"}, 0.5 / 512 / np.c_[[50, 250, 500]]),
    "lf": (FIRST_PROBE | {"snsSaveChanSubset": "5:8", "snsApLfSy": "0,3,1"}, 0.5 / 512 / np.c_[[2, 4, 5]]),
    "dense": (FIRST_PROBE | {"imDatPrb_type": 1110, "~imroTbl": "(1110,2,0,500,250,1)(0 0 0)"}, 0.5 / 512 / 500),
    "card": (CARD | {"snsMnMaXaDw": "1,1,1,1"}, 5 / 32768 / np.c_[[200, 2, 1]]),
    "onebox": ({"typeThis": "obx", "obSampRate": 30303, "obAiRangeMax": 10, "snsXaDwSy": "3,0,1"}, 10 / 32768),
}


@pytest.mark.parametrize("device", DEVICES)
def test_spikeglx_gives_volts(tmp_path, device):
    keys, volts = DEVICES[device]
    path = spikeglx(tmp_path / "a.bin", x := counts(4, 50), **keys)
    assert_close(values_of(path)[0], x[:3] * volts, 1e-7)
    about = info(path)
    assert about["unit"] == "V" and about["sample_start"] * about["sample_rate"] == pytest.approx(600)
    assert np.array_equal(values_of(path, dataset="sync")[0], x[3:])


def test_spikeglx_in_doubt(tmp_path):
    path = spikeglx(tmp_path / "a.ap.bin", x := counts(4, 50), imDatPrb_type=9999, fileSizeBytes=8000)
    assert "input.calibrate" in refusal(path) and "fileSizeBytes" in info(path)["notes"][0]
    assert np.array_equal(values_of(path, calibrate=False)[0], x[:3])
    assert "input.calibrate" in refusal(spikeglx(path, x, **FIRST_PROBE, snsSaveChanSubset="0:1,8"))
    assert "nSavedChans" in refusal(spikeglx(path, x, nSavedChans=5))


def test_sites_follow_the_vectors(tmp_path):
    sites = {"~snsGeomMap": "(NP2013,4,250,70)(0:27:0:1)(0:59:15:1)(2:27:30:1)"}
    path = spikeglx(tmp_path / "a.ap.bin", counts(4, 50), **sites)
    values_of(path, "select", "along=vector", "start=1")
    about = attributes(tmp_path / "out.h5")
    assert np.allclose([about["geometry_position_x"], about["geometry_position_y"]], [[59e-6, 527e-6], [15e-6, 30e-6]])
    values_of(path, "fft", "along=vector")
    assert "geometry_position_x" not in attributes(tmp_path / "out.h5")


def test_a_damaged_map_gives_no_positions(tmp_path):
    sites = {"~snsGeomMap": "(NP2013,4,250,70)(0:27:0:1)(0:5x:15:1)(2:27:30:1)"}
    values_of(spikeglx(tmp_path / "a.ap.bin", counts(4, 50), **sites))
    assert "geometry_position_x" not in attributes(tmp_path / "out.h5")


def test_spikeglx_triggers_join_by_their_first_samples(tmp_path):
    x = counts(3, 90)
    for name, first in (("b", 0), ("a", 40)):
        spikeglx(tmp_path / f"{name}.ap.bin", x[:, first : first + 40 + first // 4], firstSample=first)
    framepipe("apply", tmp_path, tmp_path / "all.h5", *settings("input", continuous=True, calibrate=False))
    assert np.array_equal(read_output(tmp_path / "all.h5")[0], x[:2])


@pytest.mark.parametrize("name", ["NP2_2013_subset_channels", "p2_g0_t0", "Noise_g0_t0"])
def test_real_spikeglx_headers_agree_with_neo(tmp_path, samples, name):
    reader = pytest.importorskip("neo.rawio.spikeglxrawio")
    meta = shutil.copy(samples / "other" / f"{name}.imec0.ap.meta", tmp_path)
    stream = reader.extract_stream_info(meta, reader.read_meta_file(meta))
    (x := counts(stream["num_chan"], 20)).T.tofile(path := tmp_path / f"{name}.imec0.ap.bin")
    assert_close(values_of(path)[0], (x * stream["channel_gains"][:, None] * 1e-6)[:-1], 1e-7)


def test_openephys_streams_units_and_gaps(tmp_path):
    x, other = counts(5, 300), counts(1, 40)
    units = {"CH1": "uV", "CH2": "", "ADC1": "", "AUX1": "mV", "AP_SYNC": ""}
    numbers = np.r_[5000:5200, 6000:6100]
    folder = openephys(tmp_path / "recording1", A=(x, units, numbers), B=(other, {"X": "g"}, range(40)))
    for path in (folder, folder / "structure.oebin"):
        assert_close(values_of(path)[0], x[:4] * 0.25 * np.c_[[1e-6, 1e-6, 1, 1e-3]], 1e-7)
    about = info(folder)
    assert (about["unit"], about["sample_start"]) == ("V", 2)
    assert about["sample_breaks"] == [{"point": 200, "coordinate": pytest.approx(2.4)}]
    assert np.array_equal(values_of(folder, dataset="B")[0], other * 0.25)
    assert np.array_equal(values_of(folder / "continuous/B/continuous.dat")[0], other * 0.25)
    assert "unit" not in info(folder, *settings("input", dataset="B"))
    (folder / "continuous/A/sample_numbers.npy").write_bytes(b"")
    assert "gaps are unknown" in " ".join(info(folder)["notes"])


def test_a_folder_of_openephys_recordings(tmp_path):
    for number in (1, 2):
        openephys(tmp_path / f"in/recording{number}", A=(counts(1, 40), {"CH1": "uV"}, range(40)))
    framepipe("apply", tmp_path / "in", f"{tmp_path}/out/")
    framepipe("apply", f"{tmp_path}/in/recording1/", f"{tmp_path}/in/recording1/{{stem}}.h5")
    made = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.h5"))
    assert made == ["in/recording1/recording1.h5", "out/recording1.h5", "out/recording2.h5"]


def test_a_real_openephys_recording(tmp_path, samples):
    (tmp_path / "in").symlink_to(samples / "other/recording1")
    stored = np.fromfile(next((tmp_path / "in/continuous").glob("*/continuous.dat")), "i2").reshape(-1, 16)
    assert_close(values_of(tmp_path / "in")[0], stored.T * 0.05e-6, 1e-7)
    assert info(tmp_path / "in")["sample_start"] == 4.5472
