"""The Python module as a guest in a process: threads, signals, fork, imports, types and the manual's examples."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from module_support import CHAIN, ENVIRONMENT, RATE, expected, fp, python
from support import BACKEND, ROOT, assert_close, random_array, write_dataset

SLOW = """
import numpy as np, framepipe as fp
slow = fp.Pipeline([{"despike": {"window": 501}}] * 200)(fp.array(np.random.rand(64, 200000).astype("f4")))
"""


def test_threads_share_a_pipeline(tmp_path):
    def job(seed):
        x = random_array(6, 4000, seed=seed)
        flags = {"threads": 1 + seed % 2, "backend": BACKEND}
        assert_close(CHAIN(x, **RATE, **flags), expected(x))
        assert_close(CHAIN(fp.open(write_dataset(tmp_path / f"{seed}.h5", x), **RATE)).compute(**flags), expected(x))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(job, range(24)))


def test_import_is_light_and_the_process_is_left_alone():
    script = """
import locale, signal, sys, numpy as np
state = lambda: (locale.setlocale(locale.LC_ALL), [line for line in open("/proc/self/status") if "SigIgn" in line])
before, modules = state(), set(sys.modules)
import framepipe as fp
loaded = {name.split(".")[0] for name in set(sys.modules) - modules}
assert loaded - set(sys.stdlib_module_names) <= {"framepipe", "numpy"}
fp.Pipeline().lowpass(10)(np.ones((64, 9999), "f4"), sample_rate=1000, backend="cpu")
assert "libcuda" not in open("/proc/self/maps").read()
assert state() == before and np.float32(1e-30) * np.float32(1e-10) > 0
"""
    assert python(script).stderr == ""


@pytest.mark.parametrize("order", ["framepipe, h5py, netCDF4", "netCDF4, h5py, framepipe"])
def test_other_hdf5_libraries_share_the_process(order, tmp_path):
    script = f"""
import sys, numpy as np, {order}
with netCDF4.Dataset(sys.argv[1], "w") as file:
    file.createDimension("time", 3)
    file.createVariable("x", "f4", "time")[:] = [1, 2, 6]
with h5py.File(sys.argv[1]):
    framepipe.open(sys.argv[1]).demean().save(sys.argv[2])
with h5py.File(sys.argv[2]) as file:
    assert file["data"][()].tolist() == [-2, -1, 3]
"""
    pytest.importorskip("netCDF4")
    python(script, tmp_path / "in.nc", tmp_path / "out.h5")


def test_a_child_of_fork_computes_while_its_parent_does(tmp_path):
    script = """
import os, signal, sys, threading, numpy as np, framepipe as fp
lazy = fp.open(sys.argv[1], sample_rate=1000).lowpass(40)
want, done = lazy.compute(), threading.Event()
def busy():
    while not done.is_set(): lazy.compute()
thread = threading.Thread(target=busy)
thread.start()
try:
    for _ in range(8):
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(not np.array_equal(lazy.compute(), want))
        assert os.waitpid(child, 0)[1] == 0
finally:
    done.set()
"""
    python(script, write_dataset(tmp_path / "in.h5", random_array(64, 20000)))


def test_ctrl_c_stops_the_work_and_leaves_no_file(tmp_path):
    script = f"""{SLOW}
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    slow.save(sys.argv[1], backend="cpu", threads=1, progress=True)
except KeyboardInterrupt:
    sys.exit(7 + int(fp.Pipeline().demean()([1.0, 3])[1]))
"""
    line = [sys.executable, "-c", script, tmp_path / "out.h5"]
    with subprocess.Popen(line, env=ENVIRONMENT, stderr=subprocess.PIPE) as child:
        try:
            # The bar also shows that Python runs while the work does.
            assert b"0%" in child.stderr.read(40)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 8 and not os.listdir(tmp_path)
        finally:
            child.kill()


def test_the_process_ends_quietly_while_a_daemon_computes():
    script = f"""{SLOW}
import threading, time
threading.Thread(target=lambda: slow.compute(backend="cpu"), daemon=True).start()
time.sleep(0.5)
"""
    assert python(script).stderr == ""


def test_no_bar_is_drawn_into_a_log(capfd):
    fp.array([1.0, 2]).map(lambda block: time.sleep(2.3) or block).compute()
    assert capfd.readouterr() == ("", "")


def test_mypy_knows_the_stages(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text("""import numpy as np
import framepipe as fp
chain: fp.Pipeline = fp.Pipeline().bandpass(1, "40 Hz", order=2).fir(np.ones(3)).demean(along="vector")
lazy: fp.Recording = chain(fp.open("a.h5")).decimate(np.int64(4))
chain(np.ones(9), sample_rate=100).mean()
chain.bandpass(1)
chain.demean(along="time")
lazy.demaen()
""")
    line = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    done = subprocess.run(line, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert re.findall(r"^user.py:(\d+): error", done.stdout, re.MULTILINE) == ["6", "7", "8"], done.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    """Those for a GPU are in test_module_gpu.py."""
    pytest.importorskip("dascore")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    on_the_cpu = [block for block in blocks if "import torch" not in block]
    assert on_the_cpu
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    python("\n".join(on_the_cpu), cwd=tmp_path)
