"""Runs clang-tidy over the C++ sources: tidy.py BUILD_FOLDER [FILE...]

clang-tidy spends nearly all of its time in the standard headers. So it takes the sources in the large
units of cmake/units.cmake, which makes the whole check several times faster. CUDA files are left to nvcc's warnings,
since clang-tidy cannot parse the headers of a newer toolkit than its own.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("app", "base", "bench", "io", "kernels", "pipeline", "python", "tests")


def common_flags(commands: list[list[str]]) -> list[str]:
    flags = []
    for words in commands:
        for word, following in zip(words, words[1:], strict=False):
            if word.startswith(("-D", "-I", "-std=")):
                flags.append(word)
            elif word == "-isystem":
                flags.append(word + following)
    # One portable copy of each SIMD kernel is enough to check, and the standard's unused templates need no parsing.
    return [*dict.fromkeys(flags), "-DHWY_COMPILE_ONLY_STATIC", "-fdelayed-template-parsing", "-w"]


def units_of(build: Path, entries: list[dict[str, str]]) -> list[list[Path]]:
    """Those of cmake/units.cmake, and each other source alone."""
    units = [
        [Path(file).resolve() for file in line.split(";")] for line in (build / "units.txt").read_text().splitlines()
    ]
    others = {Path(entry["file"]).resolve() for entry in entries}.difference(*units)
    ours = [file for file in sorted(others) if any(file.is_relative_to(ROOT / folder) for folder in FOLDERS)]
    return units + [[file] for file in ours]


def findings(files: list[Path], flags: list[str]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"  // NOLINT\n' for file in files)
        unit.flush()
        headers = f"--header-filter=^{re.escape(str(ROOT))}/({'|'.join(FOLDERS)})/"
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", headers, unit.name, "--", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
    if "clang-diagnostic-error" in done.stdout and len(files) > 1:  # Names clash after all.
        half = len(files) // 2
        return findings(files[:half], flags) + findings(files[half:], flags)
    return "" if done.returncode == 0 else done.stdout or done.stderr


def main(build: str, *chosen: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    entries = [e for e in entries if e["file"].endswith((".cpp", ".cxx")) and "nanobind/src" not in e["file"]]
    flags = common_flags([shlex.split(entry["command"]) for entry in entries])
    wanted = {Path(name).resolve() for name in chosen}
    units = [[file for file in unit if not wanted or file in wanted] for unit in units_of(Path(build), entries)]
    units = sorted(filter(None, units), key=len, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        text = "".join(pool.map(lambda unit: findings(unit, flags), units))
    print(text, end="")
    return 1 if text else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
