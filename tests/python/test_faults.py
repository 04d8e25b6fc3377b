"""A bad file or disk gets a message with the cause, and leaves everything as it was."""

import ctypes
import fcntl
import json
import os
import pty
import resource
import shutil
import subprocess
import zlib

import h5py
import numpy as np
import pytest

from instruments import converted
from support import command, framepipe, random_array, read_output, settings, write_dataset


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(path, *causes, flags=(), status=1, output="new/out.h5", **options):
    before = snapshot(path.parent)
    done = framepipe("apply", path, path.parent / output, *flags, status=status, timeout=20, **options)
    message = done.stderr.replace(str(path.parent), "")
    assert all(cause in message for cause in causes), message
    assert "HDF5-DIAG" not in message
    assert snapshot(path.parent) == before


def overwrite(path, offset, content):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.fixture
def recording(tmp_path):
    return write_dataset(tmp_path / "in.h5", random_array(16, 20000))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,2,3\n", "not an HDF5 file"),
        (b"", "empty"),
        (b"CDF\x01" * 9, "nccopy"),
        (b"MATLAB 5.0 MAT-file", "truncated"),
    ],
)
def test_not_hdf5(tmp_path, content, cause):
    (tmp_path / "in.h5").write_bytes(content)
    assert_refused(tmp_path / "in.h5", "in.h5", cause)


@pytest.mark.parametrize("kept", [20, 500, 600000])
def test_truncated(recording, kept):
    os.truncate(recording, kept)
    assert_refused(recording, "in.h5", "truncated")


@pytest.mark.parametrize("storage", [{"fletcher32": True}, {"compression": "gzip"}])
def test_damaged_chunk(tmp_path, storage):
    path = write_dataset(tmp_path / "in.h5", random_array(8, 4000), chunks=(8, 1000), **storage)
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(2).byte_offset
    overwrite(path, offset + 100, b"\x55" * 8)
    assert_refused(path, "in.h5", "damaged chunk at [0, 2000]")


def test_chunk_that_inflates_short(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        x = file.create_dataset("x", (2, 100), "f4", chunks=(2, 100), compression="gzip")
        x.id.write_direct_chunk((0, 0), zlib.compress(bytes(100)))
    assert_refused(tmp_path / "in.h5", "damaged chunk")


def test_empty_dataset(tmp_path):
    assert_refused(write_dataset(tmp_path / "in.h5", np.zeros((4, 0), "f4")), "in.h5", "is empty")


def test_missing_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        x = file.create_dataset("x", (2, 9), "f4", chunks=(2, 9), compression=32013, allow_unknown_filter=True)
        x.id.write_direct_chunk((0, 0), bytes(20))
    environment = os.environ | {"HDF5_PLUGIN_PATH": str(tmp_path / "nowhere")}
    assert_refused(tmp_path / "in.h5", "zfp", "HDF5_PLUGIN_PATH", env=environment)


@pytest.mark.parametrize("fault", ["file", "dataset", "shape", "locked"])
def test_virtual_source_that_hdf5_would_read_as_zeros(tmp_path, fault):
    layout = h5py.VirtualLayout((2, 30), "f4")
    for i in range(2):
        layout[i] = h5py.VirtualSource(f"part{i}.h5", "x", (30,))
    with h5py.File(tmp_path / "in.h5", "w", libver=("v110", "v110")) as file:
        file.create_virtual_dataset("x", layout)
    write_dataset(tmp_path / "part0.h5", random_array(30))
    part = write_dataset(
        tmp_path / "part1.h5", random_array(9 if fault == "shape" else 30), "y" if fault == "dataset" else "x"
    )
    with open(part) as held:
        if fault == "locked":
            fcntl.flock(held, fcntl.LOCK_EX)
        if fault == "file":
            part.unlink()
        assert_refused(tmp_path / "in.h5", "part1.h5")


def test_link_that_leads_nowhere(recording):
    with h5py.File(recording, "a") as file:
        file["x2"] = h5py.ExternalLink("gone.h5", "/x")
    assert_refused(recording, "gone.h5", flags=settings("input", dataset="x*"))


def test_output_that_is_a_link_to_nowhere_is_refused_before_the_work(recording):
    (recording.parent / "out.h5").symlink_to("gone.h5")
    assert_refused(recording, "out.h5", "leads nowhere", "--overwrite", flags=["--dry-run"], output="out.h5")


def test_value_from_a_pattern_with_several_matches(recording):
    for name in "gain1", "gain2":
        write_dataset(recording, [2.0], name)
    assert_refused(recording, "matches 2 datasets", flags=["gain", "factor={dataset: gain*}"], status=2)


def test_short_raw_external_file(tmp_path):
    (tmp_path / "raw.bin").write_bytes(bytes(10))
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("x", (4, 50), "i2", external=[("raw.bin", 0, 400)])
    assert_refused(tmp_path / "in.h5", "raw.bin", "truncated")


def test_file_that_a_writer_holds(recording):
    with open(recording) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert_refused(recording, "in.h5", "open for writing")


def test_file_whose_writer_crashed(tmp_path):
    with h5py.File(tmp_path / "live.h5", "w", libver=("v110", "v110")) as file:
        file["x"] = random_array(3, 9)
        file.flush()
        shutil.copyfile(tmp_path / "live.h5", tmp_path / "in.h5")
    assert_refused(tmp_path / "in.h5", "h5clear")


def test_file_too_new(recording):
    overwrite(recording, 8, b"\x09")  # The version of the superblock.
    assert_refused(recording, "too new")


def test_file_that_changes_while_it_is_read(recording):
    with subprocess.Popen(command("apply", recording, "-"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        os.read(run.stdout.fileno(), 1)  # The rest cannot fit the pipe, so the run now waits for us.
        os.utime(recording, ns=(1, 1))
        _, message = run.communicate()
    assert run.returncode == 1 and b"changed while it was read" in message


@pytest.mark.parametrize("shape", [(2**30, 2**30), (2**40, 2**40), (2**20, 2**28)])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_shape_that_cannot_fit_the_disk(tmp_path, shape, compression):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("x", shape, "f8", chunks=(64, 64))
    assert_refused(tmp_path / "in.h5", "in.h5", "disk", flags=settings("output", compression=compression))


@pytest.mark.parametrize("keys", [{}, {"compression": "zstd"}, {"compression": "gzip", "layout": "source"}])
def test_size_limit_keeps_the_old_output(recording, keys):
    write_dataset(recording.with_name("old.h5"), np.arange(3))
    assert_refused(
        recording,
        "old.h5",
        "size limit",
        flags=["--overwrite", *settings("output", **keys)],
        output="old.h5",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19)),
    )


def test_output_is_not_a_file(recording):
    os.mkfifo(recording.with_name("fifo"))
    assert_refused(recording, "not a regular file", flags=["--overwrite"], output="fifo")
    assert_refused(recording, "Not a directory", output="in.h5/out.h5")


def heed_permissions():
    """Makes the next program obey file modes, even as root."""
    drop_capability, overrides = 24, (1, 2)
    for capability in overrides:
        ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0)


def test_no_permission(recording):
    recording.with_name("closed").mkdir(0o555)
    assert_refused(recording, "permission", output="closed/out.h5", preexec_fn=heed_permissions)
    recording.chmod(0)
    assert "permission" in framepipe("info", recording, status=1, preexec_fn=heed_permissions).stderr


# Stands in for file systems that this machine does not have.
SHIM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int has(const char* fault) { return strstr(getenv("FAULTS"), fault) != NULL; }
#define NEXT(name) ((long (*)())dlsym(RTLD_NEXT, name))
int flock(int fd, int how) { return has("no-locks") ? (errno = ENOLCK, -1) : NEXT("flock")(fd, how); }
int access(const char* path, int how) {
  return has("no-proc") && strncmp(path, "/proc/self/fd", 13) == 0 ? -1 : NEXT("access")(path, how);
}
int fallocate(int fd, int mode, off_t at, off_t n) {
  return has("full") ? (errno = ENOSPC, -1) : NEXT("fallocate")(fd, mode, at, n);
}
ssize_t pwrite(int fd, const void* data, size_t n, off_t at) {
  return has("full") && at + n > 100000 ? (errno = ENOSPC, -1) : NEXT("pwrite")(fd, data, n, at);
}
int renameat2(int at, const char* from, int to_at, const char* to, unsigned how) {
  return has("no-exchange") ? (errno = EINVAL, -1) : NEXT("renameat2")(at, from, to_at, to, how);
}
int fsync(int fd) { return has("kill") ? raise(SIGKILL) : has("flush") ? (errno = EIO, -1) : NEXT("fsync")(fd); }
"""


@pytest.fixture(scope="module")
def with_faults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shim")
    (folder / "shim.c").write_text(SHIM)
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    subprocess.run(["cc", "-std=gnu11", "-shared", "-fPIC", "shim.c", "-o", "shim.so", "-ldl"], cwd=folder, check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return lambda faults: (
        os.environ | {"LD_PRELOAD": str(folder / "shim.so"), "FAULTS": faults, "ASAN_OPTIONS": sanitizer}
    )


@pytest.mark.parametrize("faults", ["no-locks", "no-locks no-proc"])
def test_file_system_without_locks(recording, with_faults, faults):
    framepipe("apply", recording, recording.with_name("out.h5"), env=with_faults(faults))
    assert sorted(path.name for path in recording.parent.iterdir()) == ["in.h5", "out.h5"]
    assert np.array_equal(read_output(recording.with_name("out.h5")), read_output(converted(recording)))


@pytest.mark.parametrize("faults", ["full", "full no-proc"])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_disk_that_fills_up(recording, with_faults, faults, compression):
    flags = settings("output", compression=compression)
    assert_refused(recording, "out.h5", "disk or quota is full", flags=flags, env=with_faults(faults))


def test_output_is_flushed_unless_told_not_to(recording, with_faults):
    assert_refused(recording, "out.h5", "Input/output error", env=with_faults("flush"))
    framepipe(
        "apply", recording, recording.with_name("out.h5"), *settings("output", sync=False), env=with_faults("flush")
    )


def test_kill_leaves_no_output_and_the_next_run_clears_up(recording, with_faults):
    output = recording.with_name("out.h5")
    framepipe("apply", recording, output, status=-9, env=with_faults("kill no-proc"))
    assert not output.exists() and len(list(recording.parent.iterdir())) == 2
    framepipe("apply", recording, output)
    assert sorted(recording.parent.iterdir()) == [recording, output]


@pytest.mark.parametrize("kept", [0, 10, 40, 700000, -1])
def test_cut_stream(recording, kept):
    stream = subprocess.run(command("apply", recording, "-"), capture_output=True, check=True).stdout
    run = subprocess.run(command("apply", "-", recording.with_name("out.h5")), input=stream[:kept], capture_output=True)
    assert run.returncode == 1 and b"stream" in run.stderr
    assert list(recording.parent.iterdir()) == [recording]


def test_reader_of_a_pipe_goes_away(recording):
    with subprocess.Popen(command("apply", recording, "-"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        assert b"stopped reading" in run.stderr.read()
    assert run.returncode == 1


def test_binary_data_never_reaches_a_terminal(recording):
    ours, theirs = pty.openpty()
    run = subprocess.run(command("apply", recording, "-"), stdout=theirs, stderr=subprocess.PIPE, timeout=20)
    os.close(ours)
    os.close(theirs)
    assert run.returncode == 2 and b"terminal" in run.stderr


def test_text_from_a_file_cannot_control_a_terminal(tmp_path):
    name = 'x\x1b[2J"\n'
    path = write_dataset(write_dataset(tmp_path / "in.h5", random_array(9, 9), name), random_array(9), name + "2")
    assert "\x1b" not in framepipe("info", path).stdout
    assert json.loads(framepipe("info", path, "--json").stdout)["shape"] == [9, 9]
    assert "\x1b" not in framepipe("apply", path, tmp_path / "o.h5", *settings("input", dataset="y"), status=2).stderr
