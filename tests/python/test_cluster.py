"""Shares and limits that come from the environment."""

import os
import resource

import numpy as np
import pytest

from support import BACKEND, framepipe, read_output, write_dataset

INPUTS = 12
SCRIPT = {"SLURM_JOB_ID": 5, "SLURM_NTASKS": 4, "SLURM_PROCID": 0, "SLURM_LOCALID": 0}
SHELL = {"SLURM_PTY_PORT": 40000, "SLURM_TASK_PID": 1}


def srun(task, tasks):
    return SCRIPT | {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": tasks, "SLURM_PROCID": task}


def pmi(rank, size):
    return {"PMI_RANK": rank, "PMI_SIZE": size}


def element(number, first=3, last=7, step=2, count=3):
    keys = {"ID": number, "MIN": first, "MAX": last, "STEP": step, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{key}": value for key, value in keys.items()}


def run_share(folder, variables, status=0):
    for i in range(INPUTS):
        write_dataset(folder / f"raw/{i}.h5", np.ones((2, 4)))
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("SLURM", "OMPI", "PMI", "MPI"))}
    environment = clean | {key: str(value) for key, value in variables.items()}
    words = ["apply", "raw/*.h5", "out/{stem}.h5", "--shard", "auto"]
    return framepipe(*words, cwd=folder, env=environment, status=status)


SHARES = {
    "script without srun": (SCRIPT, range(12)),
    "script in an array": (SCRIPT | element(5), range(4, 8)),
    "srun": (srun(1, 4), range(3, 6)),
    "srun with PMIx": (srun(1, 4) | {"PMIX_RANK": 1}, range(3, 6)),
    "srun in an array": (srun(1, 2) | element(5), range(6, 8)),
    "lone task with PMI in an array": (srun(0, 1) | pmi(0, 1) | element(7), range(8, 12)),
    "Open MPI in an array": (element(3) | srun(0, 1) | {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}, [2, 3]),
    "MPICH in a shell": (srun(0, 4) | SHELL | pmi(1, 2) | {"MPI_LOCALRANKID": 0}, range(6, 12)),
    "shell of one task": (srun(0, 1) | SHELL, range(12)),
    "shell of salloc": (srun(0, 4) | SHELL | {"SLURM_STEP_ID": 0xFFFFFFFA}, range(12)),
}


@pytest.mark.parametrize("name", SHARES)
def test_share(tmp_path, name):
    variables, share = SHARES[name]
    run_share(tmp_path, variables)
    assert {int(path.stem) for path in tmp_path.glob("out/*")} == set(share)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (srun(0, 4) | SHELL, "--pty"),
        (srun(0, 4) | SHELL | pmi(0, 4), "--pty"),
        (element(3, last=9), "holes"),
        ({"PMIX_RANK": 1}, "how many"),
        (SCRIPT | {"SLURM_PROCID": 2}, "how many"),
    ],
)
def test_share_that_cannot_be_told(tmp_path, variables, cause):
    assert cause in run_share(tmp_path, variables, status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(BACKEND != "cpu" or "ASAN_OPTIONS" in os.environ, reason="CUDA and sanitizers map terabytes")
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["-v", "-d"])
def test_default_memory_fits_under_ulimit(tmp_path, limit):
    path = write_dataset(tmp_path / "in.h5", np.ones((16, 2**21), "i1"))
    words = ["apply", path, tmp_path / "out.h5", "envelope", "stack", "--set", "precision=float64"]
    framepipe(*words, preexec_fn=lambda: resource.setrlimit(limit, (600 << 20, 600 << 20)))
    assert np.allclose(read_output(tmp_path / "out.h5"), 1)
