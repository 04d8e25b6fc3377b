"""configs/fibre-catalogue.yaml, against the truth that its data states and against ObsPy's coincidence trigger."""

import csv

import h5py
import numpy as np
import obspy
import pytest
from obspy.signal.trigger import coincidence_trigger

from support import ROOT, framepipe, read_output, settings

START = obspy.UTCDateTime(2025, 1, 1)
RATE = 50


def test_the_catalogue_has_one_row_per_earthquake_as_obspy_finds_them(tmp_path):
    framepipe("synth", "fibre-catalogue", tmp_path / "raw", "--seed", 7)
    output = settings("output", tables=f"{tmp_path}/out/", sync=False)
    framepipe("run", ROOT / "configs/fibre-catalogue.yaml", tmp_path / "raw", *output)

    def rows(name):
        paths = sorted(tmp_path.glob(f"out/{name}-*.csv"))
        return [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]

    parts = sorted(tmp_path.glob("raw/*.h5"))
    with h5py.File(parts[0]) as file:
        onsets, bad = file["truth/onsets"][()], set(file["truth/bad_channels"][()].astype(int))
    assert {int(row["vector"]) for row in rows("bad_vectors")} == bad
    found = rows("events_coincidence")
    times = [obspy.UTCDateTime(row["time"]) - START for row in found]
    assert times == pytest.approx(onsets, abs=0.3)
    assert {"19", "20", "21"} == {row["vector"] for row in rows("events") if abs(int(row["start"]) - 41 * RATE) < 9}

    channels = np.concatenate([read_output(part)[0] for part in parts], 1).astype(float)
    header = {"sampling_rate": RATE, "starttime": START}
    stream = obspy.Stream(
        [obspy.Trace(x, {**header, "station": str(v)}) for v, x in enumerate(channels) if v not in bad]
    )
    want = coincidence_trigger("recstalta", 5, 1.5, stream.filter("bandpass", freqmin=3, freqmax=15), 8, sta=0.3, lta=8)
    assert times == pytest.approx([event["time"] - START for event in want], abs=1e-6)
    assert [int(row["vectors"]) for row in found] == [event["coincidence_sum"] for event in want]
    # ObsPy's events end at their last sample, and these after it.
    assert [float(row["duration"]) for row in found] == pytest.approx([event["duration"] + 1 / RATE for event in want])
