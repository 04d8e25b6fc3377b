"""Each way of installing with pip gives a module and a command that run the main job in a fresh environment."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support import FRAMEPIPE, ROOT, assert_close, random_array, read_output, write_dataset

MAIN_JOB = """
import sys, numpy, framepipe as fp
assert fp.__file__.startswith(sys.prefix)
fp.open("in.h5").demean().save("module.h5")
numpy.save("array.npy", fp.Pipeline().demean()(numpy.asarray(fp.open("in.h5"))))
try:
    fp.open("absent.h5")
except fp.Error as error:
    print(error)
"""

# Each library opens, writes and fails while the others hold files open.
BESIDE_OTHER_HDF5S = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import framepipe as fp, h5py, netCDF4, numpy
with h5py.File("in.h5") as source, netCDF4.Dataset("other.nc", "w") as other:
    x = source["x"][()]
    other.createDimension("n", 3)
    other.createVariable("v", "f4", ["n"])[:] = [1, 2, 3]
    fp.open("in.h5").save("copy.h5", overwrite=True)
    assert numpy.array_equal(fp.open("copy.h5"), x)
with h5py.File("copy.h5") as copy, netCDF4.Dataset("other.nc") as other:
    assert numpy.array_equal(copy["data"], x) and list(other["v"][:]) == [1, 2, 3]
"""


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def pip_install(venv, *words, **environment):
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile"]
    run(*pip, *words, env=without_checkout() | environment)


def without_checkout():
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def new_venv(folder, python=sys.executable):
    venv = folder / "an env [1]"  # The launcher must take this as text.
    run(python, "-m", "venv", "--without-pip", venv)
    return venv


def check_installed(venv, folder):
    array = random_array(4, 100)
    write_dataset(folder / "in.h5", array)
    only_installed = {"cwd": folder, "env": {"PATH": str(venv / "bin")}}
    run("framepipe", "apply", "in.h5", "command.h5", "demean", **only_installed)
    assert "absent.h5" in run("python", "-c", MAIN_JOB, **only_installed).stdout
    for name in ("command.h5", "module.h5"):
        assert_close(read_output(folder / name)[0], array - array.mean(1, keepdims=True))
    assert_close(np.load(folder / "array.npy"), array - array.mean(1, keepdims=True))

    assert run("framepipe", "plot", "command.h5", "-o", "command.png", **only_installed).stderr == ""
    assert (folder / "command.png").read_bytes().startswith(b"\x89PNG")
    assert (venv / "bin/framepipe").read_bytes().startswith(b"\x7fELF")  # No interpreter has to start.


@pytest.fixture
def reuse_objects():
    """Settings under which pip configures, links and installs afresh, but takes its objects from the tested build."""
    build = Path(FRAMEPIPE).parent
    if not (build / "CMakeCache.txt").exists():
        pytest.skip("FRAMEPIPE is not in a build folder")
    if re.search(r"^FRAMEPIPE_SANITIZE:STRING=.", (build / "CMakeCache.txt").read_text(), re.MULTILINE):
        pytest.skip("these objects need a sanitizer")
    defines = [f"CMAKE_{name}_COMPILER_LAUNCHER={ROOT}/tests/python/reuse_objects.sh" for name in ("CXX", "CUDA")]
    defines.append(f"FRAMEPIPE_CUDA={'without CUDA' not in run(FRAMEPIPE, '--version').stdout}")
    defines.append(f"FRAMEPIPE_UNITS={'FRAMEPIPE_UNITS:BOOL=ON' in (build / 'CMakeCache.txt').read_text()}")
    return {"BUILT": str(build), "SKBUILD_CMAKE_DEFINE": ";".join(defines)}


@pytest.mark.parametrize("form", ["{}", "git+file://{}"], ids=["folder", "git-url"])
def test_pip_install_of_the_source(tmp_path, reuse_objects, form):
    # A repository of the working tree, since that is what the objects were made from.
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "build-*", "out", "__pycache__"))
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All"]):
        run("git", *words, cwd=source)
    venv = new_venv(tmp_path)
    pip_install(venv, form.format(source), **reuse_objects)
    shutil.rmtree(source)
    check_installed(venv, tmp_path)


@pytest.mark.skipif(
    "FRAMEPIPE_CLONE" not in os.environ, reason="a second build is slow; set FRAMEPIPE_CLONE to a git URL"
)
def test_pip_install_from_scratch(tmp_path):
    url = os.environ["FRAMEPIPE_CLONE"]
    venv = new_venv(tmp_path)
    pip_install(venv, f"git+{url if '://' in url else Path(url).resolve().as_uri()}")
    check_installed(venv, tmp_path)


@pytest.fixture
def wheel():
    if "FRAMEPIPE_WHEEL" not in os.environ:
        pytest.skip("a second build is slow; set FRAMEPIPE_WHEEL to what `./dev package wheel` made")
    return Path(os.environ["FRAMEPIPE_WHEEL"]).resolve()


def test_the_wheel_runs_alone_and_beside_other_copies_of_hdf5(wheel, tmp_path):
    venv = new_venv(tmp_path, os.environ.get("FRAMEPIPE_WHEEL_PYTHON", sys.executable))
    pip_install(venv, wheel)
    check_installed(venv, tmp_path)

    pip_install(venv, "h5py", "netCDF4")
    for order in (["framepipe", "h5py", "netCDF4"], ["netCDF4", "h5py", "framepipe"]):
        assert run(venv / "bin/python", "-c", BESIDE_OTHER_HDF5S, *order, cwd=tmp_path).stderr == ""


def test_the_portable_wheel_is_small_and_carries_its_libraries_and_their_licences(wheel, tmp_path):
    if not wheel.name.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl"):
        pytest.skip("this wheel was built without the portable toolchain")
    assert wheel.stat().st_size < 50e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    binaries = [path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", *binaries).stdout))
    from_system = {name.split(".")[0] for name in needed - {path.name for path in binaries}}
    glibc = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"}
    assert "libc" in from_system and from_system <= glibc | {"libgcc_s", "libstdc++", "libz"}

    carried = {path.stem for path in tmp_path.glob("*.dist-info/licenses/carried/*.txt") if path.stat().st_size > 300}
    table = (ROOT / "docs/install.md").read_text().split("| Licence | Carried |")[1].split("\n\n")[0]
    documented = set(re.findall(r"`([^`]+)`", table))
    (engine,) = tmp_path.rglob("libframepipe.so")
    if b".nv_fatbin" not in engine.read_bytes():
        documented -= {"cub", "cuda-runtime", "nvtx", "thrust"}
    assert carried == documented
