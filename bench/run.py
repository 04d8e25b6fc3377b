"""Measures framepipe beside its peers, and writes the tables and the chart of docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fields
import files
import profiles
import resident
import storage
import tables
from cases import CASES

PARTS = ("gpu", "cpu", "files", "storage", "fields", "layouts", "sweep", "profile")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all that this machine can run)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder of the programs")
    parser.add_argument("--output", type=Path, default=Path("out/bench"), help="the folder for the results")
    parser.add_argument("--data", default="/dev/shm", help="a folder in memory with 20 GB free")
    parser.add_argument("--disk", help="a folder on a disk with 5 GB free (default: the temporary folder)")
    parser.add_argument("--files", type=int, default=32, help="for storage: files in memory, of 0.6 GB with the output")
    parser.add_argument("--only", default="", help="just the resident cases whose name holds this text")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    program = str(options.build / "framepipe")
    probe = [program, "bench", "--shape", "8x8", "abs", "--backend", "cuda"]
    gpu = subprocess.run(probe, capture_output=True, check=False).returncode == 0
    parts = options.parts or (PARTS if gpu else ("cpu", "files", "storage", "fields"))
    options.output.mkdir(parents=True, exist_ok=True)

    def publish(part: str, table: str) -> None:
        print(table, flush=True)
        with open(options.output / "tables.md", "a") as file:
            file.write(f"## {part}\n\n{table}\n")

    for part in parts:
        if part in ("gpu", "cpu"):
            backend = "cuda" if part == "gpu" else "cpu"
            results = {
                case.name: resident.measure(program, case, backend) for case in CASES if options.only in case.name
            }
            publish(part, tables.resident(results))
            tables.chart(results, options.output / f"{part}.png")
        elif part == "files":
            with tempfile.TemporaryDirectory(dir=options.data) as folder:
                results = files.measure(program, Path(folder), gpu)
            publish(part, tables.files(results))
        elif part == "storage":
            results = {}
            for place, parent, count in (("in memory", options.data, options.files), ("cold on disk", options.disk, 8)):
                with tempfile.TemporaryDirectory(dir=parent) as folder:
                    results |= storage.measure(program, Path(folder), count, place, gpu)
            publish(part, tables.storage(results))
        elif part == "fields":
            with tempfile.TemporaryDirectory(dir=options.data) as folder:
                results = fields.measure(program, Path(folder))
            publish(part, tables.fields(results))
        elif part == "profile":
            if shutil.which("ncu") is None:
                print("No profile, since Nsight Compute (ncu) is not installed.", file=sys.stderr)
            else:
                publish(part, tables.profile(profiles.measure(program, options.output)))
            continue
        else:
            words = ["cuda" if gpu else "cpu", "28" if gpu else "24"] if part == "sweep" else []
            publish(part, subprocess.check_output([options.build / f"framepipe_{part}", *words], text=True))
            continue
        (options.output / f"{part}.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
