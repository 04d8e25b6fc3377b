"""What is generated: the stage reference, schema, man page and completion."""

import json
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from support import ROOT, framepipe


def generated(document):
    return framepipe("generate", document).stdout


def test_the_stage_reference_is_current():
    assert (ROOT / "docs/stages.md").read_text() == generated("stages"), (
        "run: framepipe generate stages > docs/stages.md"
    )


def test_the_schema_takes_the_example_configs_and_no_mistakes():
    schema = json.loads(generated("schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    validator.validate(
        {"input": {"sample_rate": {"attribute": "fs"}}, "stages": ["abs", {"lowpass": {"cutoff": "5 Hz"}}]}
    )
    for path in (ROOT / "configs").glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    for stage in ("demaen", "lowpass", {"demean": {"along": "time"}}, {"lowpass": {"cutoff": 5, "order": 0}}):
        assert not validator.is_valid({"stages": [stage]})


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_man_page_formats_without_warnings():
    line = ["groff", "-k", "-man", "-ww", "-Tutf8", "-P-cbou"]
    done = subprocess.run(line, input=generated("man"), capture_output=True, encoding="utf-8", check=True)
    assert done.stderr == ""
    assert all(word in done.stdout for word in ("--resume", "input.sample_rate", "bandpass"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("framepipe ap", ["apply"]),
        ("framepipe run c.yaml --res", ["--resume"]),
        ("framepipe run c.yaml --backend c", ["cpu", "cuda"]),
        ("framepipe apply de", []),
        ("framepipe apply --threads 2 a.h5 b.h5 detr", ["detrend"]),
        ("framepipe apply a.h5 b.h5 demean meth", ["method="]),
        ("framepipe apply a.h5 b.h5 demean method=med", ["median"]),
        ("framepipe info a.h5 --set input.sample_r", ["input.sample_rate="]),
        ("framepipe generate sch", ["schema"]),
    ],
)
def test_bash_completion(line, offered):
    ask = 'COMP_LINE=$1 COMP_POINT=${#1}; _framepipe; echo "${COMPREPLY[@]}"'
    done = subprocess.run(["bash", "-c", generated("completion") + ask, "-", line], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")
