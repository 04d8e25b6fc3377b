"""In a continuous recording a fault costs only its own file, and holes cost no more than the whole."""

import json
import resource
import shutil
import signal

import h5py
import numpy as np
import pytest

from archives import LOWPASS, Run, write_archive
from support import assert_close, framepipe, random_array, read_output, write_config

LENGTH = 16_000


def damage(path):
    """Spoils the third of four chunks, which only reading it shows."""
    with h5py.File(path, "a") as file:
        old = file.pop("data")
        new = file.create_dataset("data", data=old[()], chunks=(LENGTH // 4, old.shape[1]), fletcher32=True)
        new.attrs.update(old.attrs)
        offset = new.id.get_chunk_info(2).byte_offset
    with open(path, "r+b") as file:
        file.seek(offset + 100)
        file.write(b"\x55" * 8)


def assert_same_outputs(got, want):
    names = sorted(path.name for path in want.iterdir())
    assert names and sorted(path.name for path in got.iterdir()) == names
    for name in names:
        assert_close(read_output(got / name), read_output(want / name))


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("stages", "bad", "flags", "keys"),
    [
        (LOWPASS, [5], [], {}),
        (["detrend"], [0, 2, 4, 5, 7, 9], [], {}),
        ([{"decimate": {"factor": 7}}, {"detect": {"threshold": 1}}], [3], [], {}),
        (LOWPASS, [5], ["--set", "output.every=25 s"], {"gaps": "missing"}),
    ],
    ids=["filter", "many faults", "table", "on the clock"],
)
def test_a_damaged_chunk_is_a_break_on_every_resume(tmp_path, stages, bad, flags, keys):
    paths = write_archive(tmp_path, random_array(1, 4, 10 * LENGTH), LENGTH)
    for number in bad:
        damage(paths[number])
    flags = ["--memory", "1M", *flags]
    first = Run(tmp_path, stages, *flags, status=1, **keys)
    assert first.stems("failed") == [f"p{number}" for number in bad]
    assert len(first.stems("written")) == len(before := stamps(tmp_path / "out"))
    again = Run(tmp_path, stages, "--resume", *flags, status=1, **keys)
    assert again.stems("failed") == first.stems("failed") and stamps(tmp_path / "out") == before
    for number in bad:
        paths[number].unlink()
    Run(tmp_path, stages, *flags, to="without/", **keys)
    assert_same_outputs(tmp_path / "out", tmp_path / "without")


def test_a_mended_file_is_joined_again(tmp_path):
    bad = write_archive(tmp_path, random_array(1, 2, 4 * LENGTH), LENGTH)[1]
    Run(tmp_path, LOWPASS, to="whole/")
    shutil.copy2(bad, tmp_path / "sound")
    damage(bad)
    Run(tmp_path, LOWPASS, "--resume", status=1)
    shutil.copy2(tmp_path / "sound", bad)
    Run(tmp_path, LOWPASS, "--resume")
    assert_same_outputs(tmp_path / "out", tmp_path / "whole")


def test_shards_and_several_outputs_lose_only_the_damaged_file(tmp_path):
    damage(write_archive(tmp_path, random_array(1, 2, 6 * LENGTH), LENGTH)[1])
    outputs = [{"path": "a/", "stages": LOWPASS}, {"path": "b/", "stages": [{"detect": {"threshold": 3}}]}]
    config = write_config(tmp_path / "c.yaml", ["abs"], input={"path": "raw", "continuous": True}, outputs=outputs)
    for shard, status in enumerate([1, 0]):
        framepipe("run", config, "--shard", f"{shard}/2", status=status)
    for folder in "ab":
        assert sorted(path.stem for path in (tmp_path / folder).iterdir()) == ["p0", "p2", "p3", "p4", "p5"]


def test_a_failed_write_costs_only_its_output_and_no_second_run(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    x = np.zeros((1, 16, 12_000), "f4")
    x[..., 4000:6000] = x[..., 10_000:] = random_array(16, 2000)  # These do not compress.
    write_archive(tmp_path, x, 2000)
    source, to = {"path": "raw", "continuous": True}, {"path": "out/", "compression": "gzip"}
    config = write_config(tmp_path / "c.yaml", ["abs"], input=source, output=to)
    framepipe("run", config, "--report", tmp_path / "r.json", status=1, preexec_fn=limit_files)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["p0.h5", "p1.h5", "p3.h5", "p4.h5"]
    assert len(json.loads((tmp_path / "r.json").read_text())["runs"]) == 1


@pytest.mark.parametrize(("stages", "runs"), [(["detrend"], 1), (["integrate"], 1), (LOWPASS, 4)])
def test_holes_share_a_run_where_that_reads_less(tmp_path, stages, runs):
    write_archive(tmp_path, random_array(1, 2, 8000), 1000)
    Run(tmp_path, stages, to="whole/")
    Run(tmp_path, stages)
    for number in range(0, 8, 2):
        (tmp_path / f"out/p{number}.h5").unlink()
    again = Run(tmp_path, stages, "--resume")
    assert again.stems("written") == ["p0", "p2", "p4", "p6"] and len(again.report["runs"]) == runs
    assert_same_outputs(tmp_path / "out", tmp_path / "whole")
