"""Lists from the columns of text tables."""

import numpy as np
import pytest

from support import framepipe, info, read_output, write_dataset

BOTH = (2, "GAIN")
TABLES = [
    ('\ufeffname,gain\r\n"a, ""left""",0.5\r\n"b\r\nc",2\r\n\r\nd,"-3.25"\r\n,\r\n', BOTH),
    ("sep=;\nname;Gain \né;0,5\nb;2\nc;−3,25", BOTH),
    ("Survey of 3 May\r\rname\tgain\ra\t0,5\rb\t+2\rc\t-325e-2\r", BOTH),
    ("Gains, 3 May,,\n,,\nname,gain,note\na,0.5,x;y\n# b,9,\nb,2,\nc,-3.25\n", BOTH),
    ("# made by numpy\n# name gain\n  a  0.5 # low\n'b'\t2\n\"c d\" -3.25\n", BOTH),
    (",gain\n0, 0.5\n1, 2\n2, -3.25\n", BOTH),
    ("1,0.5\n2,2\n3,-3.25\n", (2,)),
    ("gain\n0.5\n2\n-3.25\n", (1, "gain")),
    ("Survey,,\ngain,x,y\n0.5,1,1\n2,1,1\n-3.25,1,1\n", (1, "gain")),
    ("x (m) gain (1) y\n1 0.5 1\n1 2 1\n1 -3.25 1\n", BOTH),
    ("A long title\nsensor gain\n0.5 # low\n2\n-3.25\n", (1, "sensor gain")),
    ("rate,1000\n\nHÖHE,x\n0.5,1\n2,1\n-3.25,1\n", ("höhe",)),
]
FAULTS = [
    ("name,gain\na,0.5\nb,n/a\nc,1\n", BOTH, "line 3 has 'n/a'"),
    ("name,gain\na,dead\nb,2\nc,1\n", BOTH, "line 2 has 'dead'"),
    ("name,gain\na,\nb,2\nc,1\n", BOTH, "line 2 has ''"),
    ("name,gain\na\nb,2\nc,1\n", ("gain",), "line 2 has ''"),
    ("1,x\n2,2\n3,1\n", (2,), "line 1 has 'x'"),
    ("gain\n1\n#N/A\n2\n", (1, "gain"), "line 3 has '#N/A'"),
    ("nan\n1\n2\n", (1,), "line 1 has 'nan'"),
    ("name,gain\na,0,5\nb,2,5\nc,1,5\n", BOTH, "line 2 has 3 cells"),
    ("a 1 7\nb 7\nc 2 7\n", (2,), "line 2 has 2 cells"),
    ("gain\n0,5\n1,5\n2,5\n", (1,), "decimal marks"),
    ("a 0,5\nb 1,5\nc 2,5\n", (2,), "decimal marks"),
    ("name;gain\na;1.250\nb;0,5\nc;1\n", BOTH, "one decimal mark"),
    ("name\tgain\na\t1,250\nb\t2\nc\t1\n", BOTH, "decimals or thousands"),
    ("gain,gain\n1,2\n", ("gain",), "several columns"),
    ("name,gain\na,1\n", ("loss",), "one of: name, gain"),
    ("name,gain\na,1\n", (0, 3), "has no column"),
    ("\0g\0\n\0001", (1,), "UTF-8"),
]


def apply(folder, text, *stage, status=0):
    (folder / "table.csv").write_bytes(text.encode())
    if not (folder / "in.h5").exists():
        write_dataset(folder / "in.h5", np.ones((3, 4)))
    return framepipe("apply", "in.h5", "out.h5", *stage, "--resume", status=status, cwd=folder).stderr


def gain(column):
    return ["gain", "along=vector", f"factor={{file: table.csv, column: {column}}}"]


@pytest.mark.parametrize(("text", "columns"), TABLES)
def test_tables_as_they_are_saved(tmp_path, text, columns):
    for column in columns:
        (tmp_path / "out.h5").unlink(missing_ok=True)
        apply(tmp_path, text, *gain(column))
        assert read_output(tmp_path / "out.h5")[0, :, 0].tolist() == [0.5, 2, -3.25]


@pytest.mark.parametrize(("text", "columns", "words"), FAULTS)
def test_what_could_be_misread_is_refused(tmp_path, text, columns, words):
    for column in columns:
        message = apply(tmp_path, text, *gain(column), status=2)
        assert "table.csv" in message and words in message


def test_the_unit_in_a_heading_counts(tmp_path):
    apply(tmp_path, "Pitch (mm)\n0.3\n", "--set", "input.vector_step={file: table.csv, column: pitch}")
    assert info(tmp_path / "out.h5")["vector_step"] == pytest.approx(3e-4)


def test_resume_follows_the_table(tmp_path):
    for text in ("1\n2\n3\n", "4\n5\n6.0\n"):
        apply(tmp_path, text, *gain(1))
    assert read_output(tmp_path / "out.h5")[0, :, 0].tolist() == [4, 5, 6]
