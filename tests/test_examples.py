"""The examples, and every code block of the manual, run as a user would run them."""

import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

ROOT = Path(__file__).parents[1]
PLAY = ROOT / "examples" / "play.py"


def run(arguments, folder):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    "example", sorted({*(ROOT / "examples").glob("*.py")} - {PLAY}), ids=lambda path: path.name
)
def test_example(example, tmp_path):
    assert run([example], tmp_path).strip()


@pytest.fixture
def display(monkeypatch):
    """A virtual screen."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("the test of the window needs Xvfb and xdotool on the PATH")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", name := f":{server.stdout.readline().strip()}")
        yield name
        server.terminate()


@pytest.mark.sweep(0)
def test_the_level_is_played_by_the_keyboard_in_a_window_with_no_panels_or_shortcuts(display):
    def keys(words):
        subprocess.run(["xdotool", *words.split()], check=True)

    def grass(rgb):
        return rgb[..., 1] > rgb[..., ::2].max(axis=2) + 20

    def screen_with_the_yard_under_the_player():
        while (
            not grass(rgb := np.asarray(ImageGrab.grab(xdisplay=display)).astype(int))[510:540].mean() > 0.2
        ):
            assert game.poll() is None
            time.sleep(0.1)
        return rgb

    with subprocess.Popen([sys.executable, PLAY], stdout=subprocess.PIPE, text=True) as game:
        (deadline := threading.Timer(180, game.kill)).start()
        try:
            sky = screen_with_the_yard_under_the_player()[5:150, 5:-5]
            assert np.ptp(sky, axis=(0, 1)).max() == 0
            keys("mousemove 500 400 key w keydown a")  # with the shortcuts, W would leave only wires
            assert any("you fell" in line for line in game.stdout)
            keys("keyup a")
            screen_with_the_yard_under_the_player()
            keys("keydown q")
            assert game.wait() == 0
        finally:
            deadline.cancel()
            game.kill()


PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """The code of each block, and the lines of its output that are quoted after it."""
    for page in PAGES:
        found = re.findall(
            rf"^```{language}\n(.*?)^```\n*((?:>[^\n]*\n)*)", page.read_text("utf-8"), re.M | re.S
        )
        for number, (code, quote) in enumerate(found):
            yield pytest.param(code, re.findall(r"^> (.*)", quote, re.M), id=f"{page.stem}-{number}")


@pytest.mark.sweep(2)
@pytest.mark.parametrize(("code", "quoted"), list(blocks("python")))
def test_python_block(code, quoted, tmp_path):
    (tmp_path / "test_block.py").write_text(code, encoding="utf-8")
    output = run(["-m", "pytest"] if "def test_" in code else ["test_block.py"], tmp_path)
    assert [line for line in quoted if line not in output] == []


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("code", "quoted"), list(blocks("sh")))
def test_shell_block(code, quoted, tmp_path):
    """The commands that make a venv run from their last step here, and the tests' own one is in .ci/run."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    output = ""
    for line in code.splitlines():
        if line.endswith("/pytest"):
            assert line in (ROOT / ".ci" / "run").read_text()
            continue
        program, *arguments = shlex.split(line.split("&& .venv/bin/")[-1].replace("--gui", ""), comments=True)
        arguments += ["--seconds", "5"] * (arguments[0] == "ride" and not quoted)  # to keep the tests quick
        result = subprocess.run(
            [sys.executable, "-m", program, *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.stdout
        assert result.returncode == bool(re.search("slipped|tipped", result.stdout)), result.stderr
        output += result.stdout
    assert [line for line in quoted if line not in output] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_has_no_dead_links_and_no_block_that_is_not_run(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"^```(.*)", text, re.M)[::2]) <= {"python", "sh"}
    assert not re.search(r"(?<!```\n\n)(?<!>\n)^> ", text, re.M)  # a quote that is no block's output
    for target in re.findall(r"\]\((?!https:)(.*?)\)", text):
        assert (page.parent / target).exists()


def test_each_picture_is_used_and_they_are_small():
    pictures = [ROOT / "docs" / "demo.gif", *(ROOT / "docs" / "pictures").iterdir()]
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [picture.name for picture in pictures if f"/{picture.name})" not in text] == []
    assert sum(picture.stat().st_size for picture in pictures) < 3e6
