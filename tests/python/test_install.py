"""Each way of installing gives a program that runs the main job outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import FRAMEPIPE, ROOT, assert_close, random_array, read_output, write_dataset


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def check_installed(prefix, folder):
    share = prefix / "share"
    for pattern in ("man/man1/framepipe.1*", "bash-completion/completions/framepipe", "framepipe/*.schema.json"):
        (path,) = share.glob(pattern)
        assert path.stat().st_size > 1000
    array = random_array(4, 100)
    write_dataset(folder / "in.h5", array)
    only_installed = {"cwd": folder, "env": {**os.environ, "PATH": str(prefix / "bin")}}
    run("framepipe", "apply", "in.h5", "out.h5", "demean", **only_installed)
    assert_close(read_output(folder / "out.h5")[0], array - array.mean(1, keepdims=True))
    run("framepipe", "run", share / "framepipe/configs/radar-ground.yaml", "-o", "radar.h5", **only_installed)
    assert (folder / "radar.png").exists()


def check_library(prefix, folder):
    example = shutil.copytree(ROOT / "examples/library", folder / "example")
    run("cmake", "-S", example, "-B", example / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", example / "build")
    assert run(example / "build/example", cwd=folder) == "amplitudes 1 and 10\n20 dB apart\n"


@pytest.fixture
def build():
    folder = Path(FRAMEPIPE).parent
    if not (folder / "CPackConfig.cmake").exists():
        pytest.skip("FRAMEPIPE is not in a build folder")
    return folder


def pack(build, generator, folder):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", generator, "-B", folder)


# One test, since all three write the generated documents into the build folder.
def test_cmake_install_tarball_and_deb(build, tmp_path):
    install, tarball, deb = (tmp_path / name for name in ("install", "tarball", "deb"))

    run("cmake", "--install", build, "--prefix", install / "usr")
    check_installed(install / "usr", install)
    check_library((install / "usr").rename(install / "moved"), install)

    pack(build, "TGZ", tarball)
    run("tar", "xf", *tarball.glob("*.tar.gz"), "-C", tarball)
    check_installed(*(path.parent for path in tarball.glob("framepipe*/bin")), tarball)

    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("the .deb needs dpkg-dev")
    pack(build, "DEB", deb)
    (package,) = deb.glob("*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libhdf5" in depends
    assert not any(word in depends for word in ("cuda", "cufft", "nvidia"))
    run("dpkg-deb", "--extract", package, deb)
    check_installed(deb / "usr", deb)


@pytest.mark.skipif(
    "FRAMEPIPE_CLONE" not in os.environ, reason="a second build is slow; set FRAMEPIPE_CLONE to a git URL"
)
def test_install_from_a_clone(tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", os.environ["FRAMEPIPE_CLONE"], clone)
    run("./dev", "build", "-DFRAMEPIPE_CUDA=OFF", cwd=clone)
    run("cmake", "--install", clone / "build", "--prefix", tmp_path / "usr")
    shutil.rmtree(clone)
    check_installed(tmp_path / "usr", tmp_path)


def test_one_message_names_all_missing_libraries(tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON"]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, "-DFRAMEPIPE_CUDA=OFF", *hidden],
        env={**os.environ, "PKG_CONFIG_LIBDIR": os.devnull},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    named = set(done.stderr.split("apt-get install")[1].splitlines()[0].split())
    assert {"libhdf5-dev", "libtbb-dev", "libhwy-dev", "libzstd-dev"} <= named and "libfmt-dev" not in named


def test_dev_installs_nothing_where_the_packages_are_too_old(tmp_path):
    if not shutil.which("dpkg"):
        pytest.skip("needs dpkg to compare versions")
    ubuntu_22_04 = {
        "sudo": '"$@"',
        "dpkg-query": "exit 1",
        "apt-get": f'echo "$1" >> "{tmp_path}/calls"',
        "apt-cache": "case $2 in cmake) v=3.22.1-1 ;; g++) v=4:11.2.0-1 ;; *) v=0.16.0-2 ;; esac\n"
        'echo "  Candidate: $v"',
    }
    for name, script in ubuntu_22_04.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(
        [shutil.copy(ROOT / "dev", tmp_path), "build"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    for words in ("cmake 3.25", "g++ 12 or newer (this system has 11.2", "libhwy-dev 1.0", "./dev package wheel"):
        assert words in done.stderr
    assert (tmp_path / "calls").read_text() == "update\n"
