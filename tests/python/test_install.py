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
