"""Puts the licences of what a wheel carries into it: licences.py UNPACKED_WHEEL BUILD_FOLDER

Run it with the Python that built the wheel. The libraries come from its conda environment, or else from Debian.
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CONDA_RECORDS = [json.loads(path.read_text()) for path in Path(sys.prefix).glob("conda-meta/*.json")]

# What is linked in or consists of headers. The shared libraries are found in the wheel.
CONDA_BUILT_IN = [
    "cairo",
    "cli11",
    "expat",
    "fontconfig",
    "giflib",
    "hdf5",
    "howardhinnant_date",
    "nlohmann_json",
    "yaml-cpp-static",
]
DEBIAN_BUILT_IN = [
    "libblosc-dev",
    "libcli11-dev",
    "libgif-dev",
    "libhowardhinnant-date-dev",
    "liblz4-dev",
    "libsnappy-dev",
    "libutfcpp-dev",
    "nlohmann-json3-dev",
]
CUDA_HEADERS = {
    "cuda-runtime": ("NVIDIA's CUDA Toolkit EULA", "cuda_runtime.h"),
    "cub": ("BSD-3-Clause", "cub/block/block_scan.cuh"),
    "thrust": ("Apache-2.0", "thrust/version.h"),
    "nvtx": ("Apache-2.0 WITH LLVM-exception", "nvtx3/nvToolsExt.h"),
}
# Where a project offers a choice.
CHOSEN = {"cairo": "MPL-1.1", "freetype": "FTL"}

INTRODUCTION = """\
framepipe is under the MIT licence. This wheel also carries the following, each under the terms in the file of its name.
Where a version is given, the source is that of the {origin} package of that name and version, or of PyPI's nanobind.
In a portable wheel, libhwy has one import replaced, as framepipe's packages/mend_highway.py says.
Portions of this software are copyright The FreeType Project. All rights reserved.

"""


@dataclass
class Part:
    name: str
    version: str
    licence: str
    text: str


def conda_part(name: str) -> Part:
    name = {"libfreetype6": "freetype"}.get(name, name)  # Only the latter holds the texts.
    record = next(record for record in CONDA_RECORDS if record["name"] == name)
    folder = Path(record["link"]["source"], "info/licenses")
    texts = [path.read_text(errors="replace") for path in sorted(folder.rglob("*")) if path.is_file()]
    if not texts:
        sys.exit(f"{folder} holds no licence. If the package cache was cleaned, remove {sys.prefix} and try again.")
    licence = CHOSEN.get(name, record["license"])
    return Part(name.removesuffix("-static"), record["version"], licence, "\n\n".join(texts))


def conda_owner(library: str) -> str:
    return next(record["name"] for record in CONDA_RECORDS if f"lib/{library}" in record["files"])


def dpkg_query(*words: str) -> str:
    return subprocess.run(["dpkg-query", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def debian_part(name: str) -> Part:
    text = Path("/usr/share/doc", name, "copyright").read_text()
    for common in sorted(set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text))):
        if Path(common).is_file():
            text += "\n\n" + Path(common).read_text()
    return Part(name, dpkg_query("--show", "--showformat=${Version}", name), "see its file", text)


def debian_owner(library: str) -> str:
    return dpkg_query("--search", f"*/{library}").split(":")[0]


def header_part(name: str, licence: str, header: Path) -> Part:
    comment = re.match(r"(\s*(/\*.*?\*/|//[^\n]*))+", header.read_text(), re.DOTALL)
    if not comment:
        sys.exit(f"{header} does not start with its licence.")
    return Part(name, "", licence, comment[0] + "\n")


def nanobind_parts() -> Iterator[Part]:
    package = importlib.metadata.distribution("nanobind")
    files = {file.name: Path(file.locate()) for file in package.files or ()}
    yield Part("nanobind", package.version, "BSD-3-Clause", files["LICENSE"].read_text())
    yield header_part("robin-map", "MIT", files["robin_map.h"])


def parts(wheel: Path, cache: dict[str, str]) -> Iterator[Part]:
    # auditwheel adds a hash to each name.
    libraries = [re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in wheel.glob("framepipe.libs/*")]
    if "FRAMEPIPE_TOOLS" in cache:
        yield from map(conda_part, {*CONDA_BUILT_IN, *map(conda_owner, libraries)})
        yield header_part("utfcpp", "BSL-1.0", Path(cache["UTF8CPP_INCLUDE_DIR"], "utf8.h"))
        string = next(Path(sys.prefix).glob("lib/gcc/*/*/include/c++/string"))
        yield header_part("libstdc++", "GPL-3.0 WITH GCC-exception-3.1", string)
    else:
        yield from map(debian_part, {*DEBIAN_BUILT_IN, *map(debian_owner, libraries)})
    yield from nanobind_parts()
    yield header_part("random123", "BSD-3-Clause", Path(cache["RANDOM123_INCLUDE_DIR"], "Random123/philox.h"))
    if nvcc := shutil.which(cache.get("CMAKE_CUDA_COMPILER", "")):
        include = Path(nvcc).resolve().parents[1] / "include"
        for name, (licence, header) in CUDA_HEADERS.items():
            yield header_part(name, licence, next(include.glob(f"**/{header}")))


def main(wheel: Path, build: Path) -> None:
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    folder = next(wheel.glob("*.dist-info")) / "licenses/carried"
    folder.mkdir(parents=True)
    index = INTRODUCTION.format(origin="conda-forge" if "FRAMEPIPE_TOOLS" in cache else "system's")
    for part in sorted(parts(wheel, cache), key=lambda part: part.name):
        (folder / f"{part.name}.txt").write_text(part.text)
        index += f"{part.name:24}{part.version:24}{part.licence}\n"
    (folder / "README").write_text(index)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
