"""Names of files and folders, and texts in files, stay text: they are no patterns, and any bytes are allowed."""

import json
import os

import h5py
import numpy as np
import pytest
import yaml

from support import assert_close, framepipe, info, random_array, read_output, write_config, write_dataset

NAMES = [
    "d{stem}",
    "{stem}",
    "a{1}",
    "a*",
    "a?",
    "a[1]",
    "[*]",
    "[{]",
    "b\\[",
    "t\t\n",
    "\x85\u2028\ufffe",
    "\udcff",
    "~",
    "“a",
]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_the_folder_of_a_config_is_no_pattern(tmp_path, name):
    folder, values = tmp_path / name, random_array(1, 2, 9)
    write_dataset(folder / "raw/x.h5", values)
    write_dataset(folder / "gains.h5", [2.0, 3.0])
    write_dataset(tmp_path / "a1/raw/y.h5", values)
    stages = [{"gain": {"factor": {"dataset": "x", "file": "gains.h5"}, "along": "vector"}}]
    output = {"path": "out/{stem}.h5", "plot": "pictures/"}
    framepipe("run", write_config(folder / "c.yaml", stages, input={"path": "raw/*.h5"}, output=output))
    assert {path.name for path in tmp_path.iterdir()} == {name, "a1"}
    assert [path.name for path in sorted(folder.glob("[op]*/*"))] == ["x.h5", "x.png"]
    assert_close(read_output(folder / "out/x.h5"), values * [[2], [3]])


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_history_runs_again(tmp_path, name):
    folder, values, gains = tmp_path / name, random_array(1, 2, 300), np.arange(300.0)
    write_dataset(folder / f"{name}.h5", values)
    write_dataset(folder / "side/gains.h5", gains)
    stages = [{"gain": {"factor": {"dataset": "x", "file": "side/gains.h5"}}}]
    write_config(folder / "c.yaml", stages, input={"path": "*.h5"}, output={"path": "out/"})
    framepipe("run", f"./{name}/c.yaml", cwd=tmp_path)
    output = folder / f"out/{name}.h5"
    history = info(output)["history"][-1]
    assert yaml.safe_load(history)["version"] == 1
    output.unlink()
    write_dataset(folder / "a1.h5", -values)
    (tmp_path / "again.yaml").write_text(history)
    framepipe("run", tmp_path / "again.yaml")
    assert_close(read_output(output), values * gains)


def test_history_of_a_deleted_input_matches_no_other_file(tmp_path):
    for name in ("a*.h5", "ab.h5"):
        write_dataset(tmp_path / name, random_array(2, 9))
    framepipe("apply", "a*.h5", "out.h5", cwd=tmp_path)
    (tmp_path / "again.yaml").write_text(info(tmp_path / "out.h5")["history"][-1])
    (tmp_path / "a*.h5").unlink()
    assert "no file matches" in framepipe("run", tmp_path / "again.yaml", "--overwrite", status=1).stderr


def test_an_existing_folder_is_no_pattern(tmp_path):
    folder = tmp_path / "{stem} [1]"
    write_dataset(folder / "raw/x.h5", random_array(2, 9))
    framepipe("apply", folder / "raw/*.h5", folder)
    assert (folder / "x.h5").exists()


def test_a_report_keeps_names_apart(tmp_path):
    for name in (b"a\xfe", b"a\xff", b"a\\xff", b"a\t"):
        write_dataset(tmp_path / "raw" / os.fsdecode(name + b".h5"), random_array(2, 9))
    framepipe("apply", "raw", "out/", "--report", "report.json", cwd=tmp_path)
    outputs = json.loads((tmp_path / "report.json").read_text())["outputs"]
    names = {r"a\xfe", r"a\xff", r"a\x5cxff", "a\t"}
    assert {entry["input"] for entry in outputs} == {f"raw/{name}.h5" for name in names}
    assert {entry["output"] for entry in outputs} == {f"out/{name}.h5" for name in names}


def test_a_picture_takes_any_text(tmp_path):
    text = "\ufffe\uffff\ufdd0\ufdef\U0001fffe\U0010ffff\u2028\x1b\U000f0000"
    framepipe("apply", write_dataset(tmp_path / "in.h5", random_array(2, 9)), tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5", "a") as file:
        file["data"].attrs.update(unit=text, vector_unit=text, vector_step=1.0)
    framepipe("plot", tmp_path / "out.h5", "-o", tmp_path / "out.png", "--title", text + "\udcff")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
