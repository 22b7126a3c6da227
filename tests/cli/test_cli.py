import json
import math
import os
import re
import subprocess
import sys

import pytest
from PIL import Image


@pytest.fixture
def cli(tmp_path):
    rows = "".join(f"{i / 10},{0.75 * (1 - math.cos(i / 5))}\n" for i in range(21))
    (tmp_path / "shuttle.csv").write_text("t,x\n" + rows)
    (tmp_path / "turn.csv").write_text("t,yaw\n0,0\n1,1\n")
    (tmp_path / "broken.urdf").write_text("<robot")

    def cli(line, *, without=()):
        hide = f"import sys; sys.modules.update(dict.fromkeys({without!r}))"
        command = [sys.executable, "-c", f"{hide}; from bulletmovers.cli.main import main; sys.exit(main())"]
        environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
        result = subprocess.run(
            [*command, *line.split()],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout, result.stderr

    return cli


EXTRAS = ("pandas", "rosbags", "viser", "shapely", "scipy", "ruckig", "matplotlib", "PIL", "tqdm")


@pytest.mark.sweep(0)
def test_the_demo_needs_no_extras(cli):
    status, out, err = cli("demo", without=EXTRAS)
    slips = [float(number.replace(",", "")) for number in re.findall(r"([\d.,]+) mm", out)]
    assert (status, err, len(out.splitlines())) == (0, "", 3)
    assert max(slips[::2]) < 1 < 1000 < min(slips[1::2])


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    "line", ["demo --gif a.gif", "demo --html a.html", "demo crossing", "demo race", "ride shuttle.csv"]
)
def test_a_missing_package_names_the_extra(cli, line):
    status, _, err = cli(line, without=EXTRAS)
    assert (status, "[full]" in err) == (2, True)


@pytest.mark.sweep(0)
@pytest.mark.parametrize(
    ("scene", "words"),
    [
        ("crossing", r"is on the platform.*drifted 0\.\d+ mm.*0\.0\d m from"),
        ("race", r"8\.\d s  planned: its loads slipped 0\..*10\.\d s  a plain.*slipped 0\."),
        ("building", r"(has arrived.*){6}"),
        ("ferry", r"is on the ferry.*x = 10.*3 of 3"),
    ],
)
def test_the_other_scenes(cli, scene, words):
    status, out, _ = cli(f"demo {scene}")
    assert (status, bool(re.search(words, out, re.DOTALL))) == (0, True)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("options", "expected", "words"),
    [
        ("--size 0.3 0.3 0.2 --mass 2", 0, "HOLDS"),
        ("--columns -,x --rate 10 --at -1e-1 0", 0, "HOLDS"),
        ("--friction 0.2", 1, "FAILS: slipped"),
        ("--friction 0.2 --max-slip 5", 0, "HOLDS"),
    ],
)
def test_a_ride_exits_by_its_outcome(cli, options, expected, words):
    status, out, _ = cli(f"ride shuttle.csv {options}")
    assert (status, out.startswith(words)) == (expected, True)


@pytest.mark.sweep(0)
def test_json_is_free_of_the_engines_prints(cli, tmp_path):
    status, out, _ = cli(
        "ride shuttle.csv --rider husky/husky.urdf --json --seconds 0.3 "
        "--plot a.png --gif a.gif --html a.html"
    )
    assert (status, json.loads(out)["holds"]) == (0, True)
    assert json.loads(out)["friction_needed"] == pytest.approx(3 / 9.81, abs=0.01)
    assert (Image.open(tmp_path / "a.png").format, Image.open(tmp_path / "a.gif").n_frames) == ("PNG", 4)
    assert (tmp_path / "a.html").stat().st_size > 1e6  # with the husky's meshes


@pytest.mark.sweep(0)
def test_a_sweep_keeps_its_results_when_a_case_fails(cli):
    line = "ride shuttle.csv missing.csv --rider r2d2.urdf husky/husky.urdf broken.urdf"
    line += " --friction 0.1 0.9 --json"
    (status, out, _), (_, serial, _) = cli(f"{line} --jobs 2"), cli(line)
    assert (status, out) == (2, serial)
    assert [row["outcome"] for row in json.loads(out)][2:] == ["slipped", "held", *["error"] * 8]
    status, out, _ = cli("ride shuttle.csv --friction 0.1 0.9")
    assert (status, [line.split()[-1] for line in out.splitlines()[:-1]]) == (
        1,
        ["outcome", "slipped", "held"],
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ride missing.csv", "missing.csv: No such file"),
        ("ride turn.csv", "--angle-unit deg or --angle-unit rad"),
        ("ride shuttle.csv --rider broken.urdf", "no valid URDF"),
        ("ride shuttle.csv --rider platform.urdf", "fixed base"),
        ("ride shuttle.csv --friction nan", "friction must be finite"),
        ("ride shuttle.csv --plot no/a.png", "cannot write"),
        ("ride shuttle.csv --friction 1 2 --gif a.gif", "one ride"),
        ("demo --html a.txt", "--html must end in .html"),
        ("demo nothing", "invalid choice"),
        pytest.param(
            "demo --gui", "DISPLAY", marks=pytest.mark.skipif(sys.platform != "linux", reason="X11")
        ),
    ],
)
def test_bad_input_is_one_line_and_status_two(cli, line, words):
    status, out, err = cli(line)
    assert (status, out, len(err.splitlines()), words in err) == (2, "", 1, True)
