"""Runs clang-tidy over the C++ sources: tidy.py BUILD_FOLDER [FILE...]

clang-tidy spends nearly all of its time in the standard headers. So the sources are joined into a few large
translation units, which makes the whole check several times faster. CUDA files are left to nvcc's warnings,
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
FILES_PER_UNIT = 30
DEFINITION = re.compile(
    r"^(?:(?:struct|class|enum class|using) (\w+)|\w[^(={\n]*? [*&]?(\w+)(?:\(| =|\{))", re.MULTILINE
)


def compile_commands(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}
    return {
        file: words
        for file, words in sorted(commands.items())
        if file.suffix == ".cpp" and any(file.is_relative_to(ROOT / folder) for folder in FOLDERS)
    }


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


def join_into_units(files: list[Path]) -> list[list[Path]]:
    """Keeps apart the files that define the same name."""
    units: list[tuple[list[Path], set[str]]] = []
    for file in files:
        names = {first or second for first, second in DEFINITION.findall(file.read_text())}
        unit = next((unit for unit in units if len(unit[0]) < FILES_PER_UNIT and not unit[1] & names), None)
        if unit is None:
            units.append(unit := ([], set()))
        unit[0].append(file)
        unit[1].update(names)
    return [members for members, _ in units]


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
    commands = compile_commands(Path(build))
    flags = common_flags(list(commands.values()))
    files = [Path(name).resolve() for name in chosen] or list(commands)
    units = [unit for top in FOLDERS for unit in join_into_units([f for f in files if f.is_relative_to(ROOT / top)])]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        text = "".join(pool.map(lambda unit: findings(unit, flags), units))
    print(text, end="")
    return 1 if text else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
