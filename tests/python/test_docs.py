"""Runs the commands that the docs show, and checks that the docs name every key and flag."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest

from support import FRAMEPIPE, ROOT, framepipe, random_array, write_dataset

PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))) if page.exists()]
RUNS_FRAMEPIPE = re.compile(r"(build/)?framepipe ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The framepipe lines of the `sh` blocks. Commands that need more than a checkout go in `console` blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if RUNS_FRAMEPIPE.match(line)]


@pytest.fixture
def checkout(tmp_path):
    """A folder like a built checkout, with the files that the docs suppose: in.h5, raw/*.h5 and pipeline.yaml."""
    for name in ("configs", "data"):
        if (ROOT / name).exists():
            shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/framepipe").symlink_to(FRAMEPIPE)
    write_dataset(tmp_path / "in.h5", random_array(8, 4000))
    for number in range(3):
        with h5py.File(write_dataset(tmp_path / f"raw/{number}.h5", random_array(4000, 8)), "a") as file:
            file.attrs["rate"] = 1000
    (tmp_path / "pipeline.yaml").write_text(blocks(ROOT / "docs/config.md", "yaml")[0])
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(checkout, page):
    environment = {**os.environ, "PATH": f"{checkout / 'build'}:{os.environ['PATH']}"}
    for line in commands(page):
        shell = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(shell, cwd=checkout, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_config_key_and_flag_is_documented():
    sections = json.loads(framepipe("generate", "schema").stdout)["properties"]
    keys = [f"`{name}.{key}`" for name in ("input", "output") for key in sections[name]["properties"]]
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", framepipe("apply", "--help").stdout, re.MULTILINE)
    for page, words in (("config.md", keys), ("commands.md", flags)):
        text = Path(ROOT, "docs", page).read_text()
        assert words and [word for word in words if word not in text] == []
