import numpy as np
import pytest
from PIL import Image

from bulletmovers.cli.main import main
from bulletmovers.motion_files.reader import read_points

LOAD = "--size 0.3 0.3 1.2 --at 0.5 0 --friction 0.4"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.csv").write_text("x,y\n0,0\n10,0\n")
    (tmp_path / "hill.csv").write_text("x,y,z\n0,0,0\n4,0,1\n4,4,0\n0,3,0\n")
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_it_tells_the_time_and_what_limits_it_where(cli):
    status, out, _ = cli("plan line.csv --speed 3 --friction 0.25")
    assert (status, out.splitlines()[0]) == (0, "10.00 m in 4.69 s, at up to 3.00 m/s")
    assert [" ".join(line.split()) for line in out.splitlines()[2:]] == [
        "0.00 0.00 2.04 (0, 0, 0) the load slides",
        "1.36 2.04 7.96 (2.04, 0, 0) speed",
        "3.33 7.96 10.00 (7.96, 0, 0) the load slides",
    ]
    assert cli("plan line.csv --speed 9 --max-acceleration 1")[1].endswith(" max_acceleration\n")


@pytest.mark.sweep(1)
@pytest.mark.parametrize("options", ["", "--closed --blend-radius 1", "--facing 1"])
def test_ride_finds_that_its_file_holds_the_load(cli, options):
    assert cli(f"plan hill.csv --speed 4 {LOAD} {options} --out run.csv")[0] == 0
    status, out, err = cli(f"ride run.csv {LOAD}")
    assert (status, out[:21], err) == (0, "HOLDS: held within 0.", "")


def test_the_plot(cli):
    assert cli("plan hill.csv --speed 2 --plot a.png")[0] == 0
    assert np.array(Image.open("a.png").convert("L")).std() > 10


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n1.5 2\n",
        "# a route\n0,0,0\n1.5,2,0\n",
        "Route 7\n\nname;Y (cm);X (mm)\ndock;0;0\nbay;200,0;1500\n",
        "time,x,y,yaw\n5,0,0,0\n9,1.5,2,1\n",
    ],
)
def test_files_of_points(tmp_path, text):
    (path := tmp_path / "a.txt").write_text(text)
    assert read_points(path, 9, length_unit=None, decimal=None).tolist() == [[0, 0, 0], [1.5, 2, 0]]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("lat,lon\n0,0\n1,1\n", "", "the header 'lat,lon' does not name both x and y"),
        ("0,0,0,0\n1,1,1,1\n", "", "line 1 has 4 numbers"),
        ("x,y\n0,0\n1,oops\n", "", "line 3: column 'y' has 'oops'"),
        ("x,y\n0,0\n0,0\n", "", "two or more different points"),
        ("x,y\n" + "1,2\n" * 10_001, "", "limit of 10,000 points"),
        ("x,y\n0,0\n1,0\n", "--friction 0", "no friction"),
        ("x,y\n0,0\n1,0\n", "--out a.csv", "would be overwritten"),
    ],
)
def test_bad_input_is_one_line_and_status_two(cli, tmp_path, text, options, words):
    (tmp_path / "a.csv").write_text(text)
    status, out, err = cli(f"plan a.csv --speed 1 {options}")
    assert (status, out, len(err.splitlines()), words in err) == (2, "", 1, True)
    assert (tmp_path / "a.csv").read_text() == text
