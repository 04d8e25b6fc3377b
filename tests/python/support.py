"""Runs the framepipe executable, and moves arrays in and out of HDF5 files.

FRAMEPIPE names the executable and BACKEND the back end. Arrays are [frame, vector, sample] unless said otherwise.
"""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FRAMEPIPE = str(Path(os.environ.get("FRAMEPIPE", ROOT / "build/framepipe")).resolve())
BACKEND = os.environ.get("BACKEND", "cpu")
ROLES = ("frame", "vector", "sample")


def command(*words):
    """The full command line, with the back end under test unless the words choose one."""
    line = [FRAMEPIPE, *map(str, words)]
    if words and words[0] in ("run", "apply", "bench") and "--backend" not in words:
        line += ["--backend", BACKEND]
    return line


def framepipe(*words, status=0, timeout=120, **options):
    """Runs a command, checks its exit status, and returns the finished process with its output as text."""
    done = subprocess.run(command(*words), capture_output=True, errors="replace", timeout=timeout, **options)
    assert done.returncode == status, f"exit status {done.returncode}, not {status}:\n{done.stderr[-2000:]}"
    return done


def info(path, *flags):
    return json.loads(framepipe("info", path, "--json", *flags).stdout)


def settings(section, **keys):
    """Flags that set keys of one config section: settings("input", sample_rate=1000)."""
    return [word for key, value in keys.items() for word in ("--set", f"{section}.{key}={as_yaml(value)}")]


def as_yaml(value):
    return json.dumps(value, indent=None, ensure_ascii=False, default=_plain)


def _plain(value):
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def write_config(path, stages, **sections):
    """Writes a config. A stage is a name or {name: options}; sections are input, output and precision."""
    path.write_text("".join(f"{key}: {as_yaml(value)}\n" for key, value in {**sections, "stages": stages}.items()))
    return path


def random_array(*shape, dtype="f4", seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def write_dataset(path, array, name="x", **storage):
    """Adds an array to a file just as it is. `storage` goes to h5py's create_dataset."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=array, **storage)
    return path


def write_recording(path, array, axes=ROLES, **storage):
    """Makes a new file that stores a [frame, vector, sample] array in the order `axes`, which may omit a role."""
    absent = tuple(i for i, role in enumerate(ROLES) if role not in axes)
    present = [role for role in ROLES if role in axes]
    Path(path).unlink(missing_ok=True)
    return write_dataset(path, array.squeeze(absent).transpose([present.index(role) for role in axes]), **storage)


def attributes(path, name="data"):
    with h5py.File(path) as file:
        return {key: value.decode() if isinstance(value, bytes) else value for key, value in file[name].attrs.items()}


def read_output(path):
    """The stored samples of a plain output, as [frame, vector, sample]."""
    axes = attributes(path)["axes"].split(",")
    with h5py.File(path) as file:
        array = file["data"][()]
    shape = [int(np.prod([n for n, axis in zip(array.shape, axes, strict=True) if axis == role])) for role in ROLES]
    return array.transpose(sorted(range(len(axes)), key=lambda i: ROLES.index(axes[i]))).reshape(shape)


def run_stages(folder, array, stages, *flags, axes=ROLES, **input_keys):
    """Stores an array in the order `axes`, runs stages on it and returns the result, which stays in out.h5."""
    recording = write_recording(folder / "in.h5", array, axes)
    config = write_config(folder / "config.yaml", stages, input={"axes": axes, **input_keys})
    framepipe("run", config, recording, "-o", folder / "out.h5", "--overwrite", "--set", "output.sync=false", *flags)
    return read_output(folder / "out.h5")


def relative_error(got, want):
    """The relative L2 error; infinite if the shapes or the missing values differ."""
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape or (np.isnan(got) != np.isnan(want)).any():
        return np.inf
    present = ~np.isnan(want)
    exact = want[present].astype(np.complex128)
    error = np.linalg.norm(got[present] - exact)
    return 0.0 if error == 0 else error / max(np.linalg.norm(exact), np.finfo(float).tiny)


def assert_close(got, want, tolerance=2e-5):
    assert np.shape(got) == np.shape(want), f"shape {np.shape(got)}, not {np.shape(want)}"
    error = relative_error(got, want)
    assert error <= tolerance, f"relative error {error:.3g} exceeds {tolerance:g}"
