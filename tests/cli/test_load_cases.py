"""`ride` on pulses, rolls and seas, with walls and straps."""

import json

import pytest

from bulletmovers.cli.main import main

PALLET = "--size 1.2 0.8 1 --mass 500 --friction 0.3 --walls front --straps 2 --pretension 300"
SEA = "--sea 3 9 --ship 82.8 19.2 6 --heading 90"


def ride(capsys, words):
    return main(["ride", *words.split()]), *capsys.readouterr()


@pytest.mark.sweep(0)
def test_a_pallet_against_a_headboard_with_two_straps(capsys, tmp_path):
    status, out, _ = ride(capsys, f"--pulse -0.8 0 0 {PALLET} --json --html {tmp_path}/a.html")
    result, page = json.loads(out), (tmp_path / "a.html").read_text(encoding="utf-8")
    assert status == 0 and result["peak_tensions"] == pytest.approx([300] * 4, rel=0.1)
    assert result["wall_forces"]["front"] == pytest.approx(500 * 9.81 * 0.5 - 0.3 * 1200, rel=0.1)
    assert all(
        words in page for words in ("Wall force (N)", "Tension (N)", "front wall", "tightened to 300 N")
    )


def test_a_container_high_and_outboard_under_a_roll(capsys):
    status, out, _ = ride(capsys, "--roll 20 12 --size 6.1 2.4 2.6 --at 0 12 15 --seconds 24 --friction 0.55")
    assert status == 1 and out.startswith("FAILS: slipped")


def test_pulses_make_a_table_that_counts(capsys):
    status, out, _ = ride(capsys, "--pulse -0.8 0 0 --pulse 0.6 0 0 --pulse 0 0.4 0 --walls front left=0.1")
    lines = out.splitlines()
    assert status == 1 and "wall (N)" in lines[0] and lines[-1] == "2 of 3 held."
    assert lines[2].startswith("pulse of 0.6 0 0 g") and lines[2].endswith("slipped")


@pytest.mark.sweep(0)
def test_seeds_give_the_same_table_on_a_pool(capsys):
    alone, pooled = (
        ride(capsys, f"{SEA} --seed 1 2 --at 0 8 15 --seconds 10 {more}")[1] for more in ("", "--jobs 2")
    )
    first, second = (line.split()[-3] for line in alone.splitlines()[1:3])
    assert alone == pooled and first != second and alone.endswith("2 of 2 held.\n")


def test_a_stack_a_centre_of_mass_and_a_time_step(capsys):
    words = "--pulse -0.4 0 0 --stack 1 1 2 --time-step 0.002 --centre-of-mass"
    assert ride(capsys, f"{words} 0 0 0")[0] == 0
    assert "tipped" in ride(capsys, f"{words} 0.1 0 0")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "needs a motion"),
        ("--sea 3 9", "needs a ship"),
        ("--roll 20 12 --pulse 1 0 0", "--roll is a motion of its own, so it cannot go with --pulse"),
        ("a.csv --roll 20 12", "cannot go with a file"),
        ("--roll 20 12 --seed 1", "--seed is for --sea"),
        ("--roll 20 12 --cutoff 1", "--cutoff is for a file"),
        ("--roll 20 12 --walls roof", "'roof'"),
        ("--roll 20 12 --walls front=high", "--walls takes"),
        ("--roll 20 12 --straps 2", "--pretension"),
        ("--roll 20 12 --pretension 2", "needs lashings"),
        ("--roll 20 12 --stack 1 1 2 --lash 45", "cannot go with --lash"),
        ("--roll 20 12 --stack 10 10 10", "limit of 500"),
        ("--roll 20 12 --at 1", "at must be"),
        ("--pulse 1 0 0 --at 0 0 2", "accelerogram"),
        ("--pulse nan 0 0", "--pulse"),
    ],
)
def test_options_that_cannot_go_together(capsys, words, message):
    status, out, err = ride(capsys, words)
    assert (status, out) == (2, "") and message in err and len(err.splitlines()) == 1
