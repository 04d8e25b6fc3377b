"""An output costs no data, and shows none to anyone whom its inputs keep out."""

import os
import signal
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import instruments
from instruments import build, converted
from support import command, framepipe, random_array, read_output, settings, write_dataset

ACCESS_LIST = "system.posix_acl_access"
STRANGER = 4242
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def mode_of(path):
    return oct(path.stat().st_mode & 0o777)


def recording(path, mode=0o644):
    write_dataset(path, random_array(3, 200)).chmod(mode)
    return path


def run(*words):
    return framepipe(*words, umask=0o022)


def set_extended(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"the file system has no {name}")


def access_list(stranger, group, others):
    """The owner, one named user, the owning group, the mask and the others."""
    entries = [(1, 6, -1), (2, stranger, STRANGER), (4, group, -1), (16, stranger | group, -1), (32, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("way", ["name", "symbolic link", "hard link", "folder"])
def test_in_place_the_rest_of_the_file_stays(tmp_path, way):
    path, expected = build(tmp_path, instruments.gprmax)
    output = {"name": path, "folder": tmp_path}.get(way, tmp_path / "link.h5")
    if way.endswith("link"):
        (os.symlink if way == "symbolic link" else os.link)(path, output)
    framepipe("apply", path, output, "abs", "--overwrite")
    with h5py.File(path if way == "folder" else output) as file:
        assert np.array_equal(file[expected.dataset], abs(expected.values[0].T))
        assert set(file["rxs/rx1"]) == {"Ex", "Ez", "Hy"}


def test_in_place_whatever_would_be_lost_stops_the_run(tmp_path):
    blocks, _ = build(tmp_path, instruments.febus_overlapping)
    tabled = converted(recording(tmp_path / "x.h5"), "stats")
    for path, flags, loss in [
        (blocks, [], "rows"),
        (tmp_path / "x.h5", settings("input", trim=[0, 5]), "rows"),
        (tabled, settings("output", layout="plain"), "/stats"),
    ]:
        before = path.read_bytes()
        assert loss in framepipe("apply", path, path, "abs", "--overwrite", *flags, status=2).stderr
        assert path.read_bytes() == before


def linked(folder, mode=0o644):
    with h5py.File(folder / "in.h5", "w") as file:
        file["x"] = h5py.ExternalLink(recording(folder / "far.h5", mode).name, "x")
    return folder / "in.h5", folder / "far.h5"


def test_output_does_not_replace_a_file_behind_its_input(tmp_path):
    path, far = linked(tmp_path)
    assert "takes values from" in framepipe("apply", path, far, "--overwrite", status=2).stderr


def saved_stream(path):
    with open(path.with_suffix(".stream"), "wb") as stream:
        subprocess.run(command("apply", path, "-", "--quiet"), stdout=stream, check=True)
    return path.with_suffix(".stream")


def test_stream_does_not_replace_the_fuller_file_that_it_came_from(tmp_path):
    path, _ = build(tmp_path, instruments.nwb)
    stream = saved_stream(path)
    assert "would be lost" in framepipe("apply", stream, path, "--overwrite", status=2).stderr
    framepipe("apply", stream, path, "--overwrite", *settings("output", layout="plain"))
    framepipe("apply", saved_stream(path), path, "--overwrite")


@pytest.mark.parametrize("kind", ["file", "stream"])
@pytest.mark.parametrize("change", ["replaced", "written"])
def test_input_that_changes_during_the_run_is_spared(tmp_path, kind, change):
    path = write_dataset(tmp_path / "in.h5", random_array(32, 100000))
    path = saved_stream(path) if kind == "stream" else path
    words = ["smooth", "window=63", "method=median", "--overwrite", "--threads", "1", "--memory", "4M"]
    with subprocess.Popen(command("apply", path, path, *words, "--backend", "cpu"), stderr=subprocess.PIPE) as child:
        while int(Path(f"/proc/{child.pid}/io").read_text().split()[1]) < 2e6:
            assert child.poll() is None
        child.send_signal(signal.SIGSTOP)
        if os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
            pytest.skip("the run ended too soon")
        if change == "replaced":
            recording(tmp_path / "new.h5").replace(path)
        else:
            with open(path, "r+b") as file:
                file.seek(-1000, os.SEEK_END)
                file.write(bytes(8))
        wanted = path.read_bytes()
        child.send_signal(signal.SIGCONT)
        assert b"changed" in child.stderr.read()
    assert child.returncode == 1 and path.read_bytes() == wanted


@pytest.mark.parametrize("closed", [(2,), (0, 2), (1, 2), (0, 1, 2)])
def test_closed_standard_streams_reach_no_file(tmp_path, closed):
    x = random_array(3, 200)
    x[1, 7] = np.nan
    words = ["apply", write_dataset(tmp_path / "in.h5", x), tmp_path / "out.h5", "fir", "taps=[1]"]
    words += ["--report", tmp_path / "report.json", *settings("output", plot=True)]
    subprocess.run(command(*words), preexec_fn=lambda: [os.close(number) for number in closed], check=True)
    np.testing.assert_allclose(read_output(tmp_path / "out.h5")[0], x, atol=1e-5)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "report.json").read_text().startswith("{")


@pytest.mark.parametrize("closed", [0, 1])
def test_closed_pipe_is_an_error(tmp_path, closed):
    ends = ["-", tmp_path / "out.h5"] if closed == 0 else [recording(tmp_path / "in.h5"), "-"]
    assert "standard" in framepipe("apply", *ends, status=1, preexec_fn=lambda: os.close(closed)).stderr


@pytest.mark.parametrize(("given", "wanted"), [(0o600, 0o600), (0o440, 0o640), (0o666, 0o644)])
def test_everything_written_is_as_private_as_the_input(tmp_path, given, wanted):
    path, out = recording(tmp_path / "in.h5", given), tmp_path / "out"
    run("apply", path, out / "a.h5", "--report", out / "report.json", *settings("output", plot=True))
    run("plot", path, "-o", out / "b.png")
    assert {file.name: mode_of(file) for file in out.iterdir()} == dict.fromkeys(
        ["a.h5", "a.png", "b.png", "report.json"], oct(wanted)
    )


def test_linked_joined_and_piped_inputs_count(tmp_path):
    path, far = linked(tmp_path, 0o600)
    run("apply", path, tmp_path / "linked.h5")
    public = write_dataset(tmp_path / "a.h5", random_array(3, 200, seed=1))
    public.chmod(0o644)
    config = tmp_path / "join.yaml"
    config.write_text("input: {continuous: true, sample_rate: 10}")
    run("run", config, public, far, "-o", tmp_path / "joined.h5")
    for source, name in [(far, "piped.h5"), (public, "public.h5")]:
        run("apply", saved_stream(source), tmp_path / name)
    modes = [mode_of(tmp_path / f"{name}.h5") for name in ("linked", "joined", "piped", "public")]
    assert modes == ["0o600", "0o600", "0o600", "0o644"]


@needs_root
def test_another_group_gets_what_everyone_does(tmp_path):
    path = recording(tmp_path / "in.h5", 0o640)
    os.chown(path, -1, STRANGER)
    run("apply", path, tmp_path / "out.h5")
    assert mode_of(tmp_path / "out.h5") == "0o600"


def test_access_lists_let_nobody_new_in(tmp_path):
    denying, shared = recording(tmp_path / "denying.h5"), tmp_path / "shared"
    set_extended(denying, ACCESS_LIST, access_list(stranger=0, group=4, others=4))
    shared.mkdir()
    set_extended(shared, "system.posix_acl_default", access_list(stranger=4, group=4, others=0))
    run("apply", denying, tmp_path / "a.h5")
    run("apply", recording(tmp_path / "ours.h5", 0o640), shared / "b.h5")
    run("apply", recording(shared / "in.h5", 0o640), shared / "c.h5")
    assert [mode_of(path) for path in (tmp_path / "a.h5", shared / "b.h5", shared / "c.h5")] == ["0o600"] * 2 + [
        "0o640"
    ]


def test_replaced_file_keeps_its_rights_and_attributes(tmp_path):
    path, kept = recording(tmp_path / "in.h5"), {"user.site": b"pier", ACCESS_LIST: access_list(6, 0, 0)}
    for name, value in kept.items():
        set_extended(path, name, value)
    if os.geteuid() == 0:
        os.chown(path, STRANGER + 1, STRANGER + 2)
    before = path.stat()
    run("apply", path, path, "abs", "--overwrite")
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (before.st_uid, before.st_gid, "0o660")
    assert {name: os.getxattr(path, name) for name in kept} == kept


def test_a_file_of_options_counts_as_an_input(tmp_path):
    source, taps = recording(tmp_path / "in.h5"), write_dataset(tmp_path / "taps.h5", np.ones(3))
    taps.chmod(0o600)
    stage = ("fir", f"taps={{dataset: x, file: {taps}}}")
    framepipe("apply", source, tmp_path / "out.h5", *stage, umask=0o022)
    assert mode_of(tmp_path / "out.h5") == mode_of(taps)
    assert "takes values" in framepipe("apply", source, taps, *stage, "--overwrite", status=2).stderr
