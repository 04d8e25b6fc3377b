"""--dry-run names the fusion rules that fired, and --verify compares each fused step with what it replaced."""

import re

import numpy as np
import pytest

from support import framepipe, random_array, settings, write_dataset

CHAIN = ["demean", "highpass", "cutoff=20", "split", "size=256", "taper", "fft", "abs"]
RATE = settings("input", sample_rate=1000)


@pytest.fixture
def counts(tmp_path):
    return write_dataset(tmp_path / "in.h5", (100 * random_array(6, 2048) + 3000).astype("i2"))


def fused_errors(recording, *words):
    """The table of fused steps that --verify prints."""
    printed = framepipe("apply", recording, recording.with_name("out.h5"), *words, *RATE, "--verify").stdout
    return {step: float(error) for step, error in re.findall(r"^  (\S+\+\S+) +(\S+)$", printed, re.MULTILINE)}


def test_the_plan_names_its_rules(counts):
    words = ["apply", counts, counts.with_name("out.h5"), *CHAIN, *RATE, "--dry-run"]
    rules = re.search("fusion rules: (.*)", framepipe(*words).stdout)[1].split(", ")
    assert rules == ["levels-before-spectrum", "magnitude-of-pieces", "needless-mean", "pieces-in-place"]
    assert "fusion rules" not in framepipe(*words, "--no-fusion").stdout


def test_verify_checks_every_fused_step(counts):
    errors = fused_errors(counts, *CHAIN)
    assert list(errors) == ["demean+highpass", "split+taper+fft+abs"]
    assert 0 < errors["demean+highpass"] < 2e-5 and errors["split+taper+fft+abs"] < 2e-5


def test_verify_checks_fused_steps_around_gaps(tmp_path):
    values = random_array(6, 2048)
    values[2, 100:140] = np.nan
    errors = fused_errors(write_dataset(tmp_path / "in.h5", values), "demean", "envelope")
    assert list(errors) == ["demean+envelope"] and errors["demean+envelope"] < 2e-5


def test_verify_has_no_fused_steps_without_fusion(counts):
    assert fused_errors(counts, *CHAIN, "--no-fusion") == {}
