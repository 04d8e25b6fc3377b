"""The Python module under test: the one built beside the executable, else an installed one. Without, tests skip."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

from support import FRAMEPIPE

BUILT = Path(FRAMEPIPE).parent / "python"
if (BUILT / "framepipe").is_dir():
    sys.path.insert(0, str(BUILT))
fp = pytest.importorskip("framepipe", reason="the Python module is not built")
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.pathsep.join([str(Path(fp.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]),
}

RATE = {"sample_rate": 1000}
CHAIN = fp.Pipeline().lowpass(40).select(step=4)


def expected(x, axis=-1):
    """What CHAIN gives at RATE."""
    x = np.asarray(x, "f8")
    smooth = scipy.signal.sosfiltfilt(scipy.signal.butter(4, 40, fs=1000, output="sos"), x, axis)
    return smooth.take(range(0, x.shape[axis], 4), axis)


def demeaned(x, axis=-1):
    x = np.asarray(x, "c16" if np.iscomplexobj(x) else "f8")
    return x - np.nanmean(x, axis, keepdims=True)


def python(script, *arguments, status=0, **options):
    """Runs a script in a process of its own."""
    line = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(line, env=ENVIRONMENT, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr[-3000:]
    return done
