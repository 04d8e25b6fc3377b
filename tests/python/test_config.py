"""Configs: where values come from, what the history keeps, and the messages for mistakes."""

import os

import h5py
import numpy as np
import pytest

from support import (
    assert_close,
    attributes,
    framepipe,
    info,
    random_array,
    read_output,
    write_config,
    write_dataset,
    write_recording,
)


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "in.h5", random_array(1, 4, 300), ("vector", "sample"))


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("stages: [demean, detrnd]", "1:18", "did you mean 'detrend'"),
        ("stage: [demean]", "1:1", "did you mean 'stages'"),
        ("input:\n  sampel_rate: 1", "2:3", "did you mean 'sample_rate'"),
        ("input: {axes: [time, vector]}", "1:15", "unknown role 'time'"),
        ("input: {sample_rate: 1, sample_step: 1}", "1:38", "keep one"),
        ("input: {start_time: yesterday}", "1:21", "is no time"),
        ('input: {path: "C:\\new\\temp.h5"}', "1:15", "control character"),
        ("stages:\n  - gain:\n    factor: 2", "3:5", "indent an option further"),
        ("stages:\n  - gain factor=2", "2:5", "'- gain: {key: value}'"),
        ("stages:\n  demean: {}", "2:3", "must be a list"),
        ("stages:\n  - decimate: 4", "2:15", "{factor: ...}"),
        ("output: {scale: 0.5}", "1:17", "integer types"),
        ("output:\n  path: {stem}", "2:9", "quote text"),
        ("version: 2", "1:10", "at most 1"),
        ("", "1:1", "a config is a mapping"),
    ],
)
def test_mistakes_are_found_before_any_input_is_opened(tmp_path, text, place, words):
    (tmp_path / "c.yaml").write_text(text)
    message = framepipe("run", "c.yaml", "absent.h5", "-o", "out.h5", status=2, cwd=tmp_path).stderr
    assert message.startswith(f"c.yaml:{place}: ")
    assert words in message


def test_a_stage_that_does_not_fit_the_data_names_its_line_and_the_input(tmp_path, recording):
    (tmp_path / "c.yaml").write_text("stages:\n  - demean\n  - lowpass: {cutoff: 5}\n")
    message = framepipe("run", "c.yaml", recording, "-o", "out.h5", status=2, cwd=tmp_path).stderr
    assert message.startswith("c.yaml:3:5: lowpass: ")
    assert "input.sample_rate" in message and "in.h5" in message


def test_values_come_from_the_input_and_from_other_files(tmp_path, recording):
    with h5py.File(recording, "a") as file:
        file["x"].attrs.update(rate="2.5 kHz", spacing=np.array([[3]], "u1"), begin=np.int64(1_700_000_000_123_456))
    write_dataset(tmp_path / "side/gains.h5", np.array([[1.0], [2], [3], [4]]), "g")
    keys = {"sample_rate": "rate", "vector_step": "spacing", "start_time": "begin"}
    stages = [{"gain": {"along": "vector", "factor": {"dataset": "/g", "file": "gains.h5"}}}]
    section = {key: {"attribute": name, "of": "/x"} for key, name in keys.items()}
    framepipe("run", write_config(tmp_path / "side/c.yaml", stages, input=section), recording, "-o", tmp_path / "o.h5")
    assert_close(read_output(tmp_path / "o.h5"), random_array(1, 4, 300) * np.arange(1, 5)[:, None])
    found = attributes(tmp_path / "o.h5")
    assert (found["sample_rate"], found["vector_step"]) == (pytest.approx(2500), 3)
    assert found["start_time"] == "2023-11-14T22:13:20.123456000Z"


def test_the_history_is_a_config_that_makes_the_output_again(tmp_path, recording):
    stages = ["DEMEAN", "taper", "gain", "factor=2", "select", "start=10", "lowpass", "cutoff=0.1kHz", "db"]
    framepipe("apply", recording, tmp_path / "first.h5", *stages, "--set", "input.sample_rate=1 kHz")
    (tmp_path / "again.yaml").write_text(info(tmp_path / "first.h5")["history"][-1])
    framepipe("run", tmp_path / "again.yaml", "-o", tmp_path / "second.h5")
    assert np.array_equal(read_output(tmp_path / "first.h5"), read_output(tmp_path / "second.h5"))


def test_anchors_overrides_and_a_locale_with_decimal_commas(tmp_path, recording):
    text = "x-shared: &s {factor: 0.5}\nstages:\n  - gain: *s\n  - gain: {<<: *s, offset: 1.500}\n"
    (tmp_path / "c.yaml").write_text(text)
    german = {**os.environ, "LC_ALL": "de_DE.UTF-8"}
    framepipe("run", tmp_path / "c.yaml", recording, "-o", tmp_path / "o.h5", "--set", "stages.0.factor=4", env=german)
    assert_close(read_output(tmp_path / "o.h5"), random_array(1, 4, 300) * 2 + 1.5)


def test_the_config_folder_is_no_part_of_a_pattern(tmp_path):
    write_dataset(tmp_path / "run[1]/raw/a.h5", random_array(3, 9))
    config = write_config(tmp_path / "run[1]/c.yaml", [], input={"path": "raw/*.h5"}, output={"path": "out/"})
    framepipe("run", config, cwd="/")
    assert (tmp_path / "run[1]/out/a.h5").exists()
