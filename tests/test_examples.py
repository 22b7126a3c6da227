"""The examples, and every code block of the manual, run as a user would run them."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(arguments, folder):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.sweep(8)
@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_example(example, tmp_path):
    assert run([example], tmp_path).strip()


PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    for page in PAGES:
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        ):
            yield pytest.param(code, id=f"{page.stem}-{number}")


@pytest.mark.sweep(6)
@pytest.mark.parametrize("code", list(blocks("python")))
def test_python_block(code, tmp_path):
    (tmp_path / "test_block.py").write_text(code, encoding="utf-8")
    run(["-m", "pytest"] if "def test_" in code else ["test_block.py"], tmp_path)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("code", list(blocks("sh")))
def test_shell_block(code, tmp_path):
    """The commands that make a venv run from their last step here, and the tests' own one is in .ci/run."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for line in code.splitlines():
        if line.endswith("/pytest"):
            assert line in (ROOT / ".ci" / "run").read_text()
            continue
        program, *arguments = shlex.split(line.split("&& .venv/bin/")[-1].replace("--gui", ""), comments=True)
        arguments += ["--seconds", "5"] * (arguments[0] == "ride")  # to keep the tests quick
        result = subprocess.run(
            [sys.executable, "-m", program, *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.stdout
        assert result.returncode == bool(re.search("slipped|tipped", result.stdout)), result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_has_no_dead_links_and_no_block_that_is_not_run(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"^```(.*)", text, re.M)[::2]) <= {"python", "sh"}
    for target in re.findall(r"\]\((?!https:)(.*?)\)", text):
        assert (page.parent / target).exists()


def test_each_picture_is_used_and_they_are_small():
    pictures = [ROOT / "docs" / "demo.gif", *(ROOT / "docs" / "pictures").iterdir()]
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [picture.name for picture in pictures if f"/{picture.name})" not in text] == []
    assert sum(picture.stat().st_size for picture in pictures) < 3e6
