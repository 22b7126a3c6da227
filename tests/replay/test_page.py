"""The replay page, in a real browser."""

import math
from pathlib import Path

import numpy as np
import pybullet as p
import pytest
from pages import BLUE, GREEN, NAME, RED, columns, middle, opened, paint, scene, until
from playwright.sync_api import expect

import bulletmovers as bm
from bulletmovers.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def pause(page):
    """While it plays, the page keeps rewriting the clock, and would garble a time that is typed there."""
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Play", exact=True).wait_for()


def go_to(page, time):
    page.get_by_role("textbox", name="Time in seconds").fill(str(time))
    at_time(page, time)


def at_time(page, time, within=0.06):
    slider = "document.querySelector('[role=slider]').getAttribute('aria-valuenow')"
    page.wait_for_function(f"Math.abs({slider} - {time}) <= {within}")


def record(folder, **options):
    """A red deck goes to the right. A green body, with a hostile name, is there only in the middle."""
    escaped = NAME.replace("&", "&amp;").replace("<", "&lt;")
    (folder / "guest.urdf").write_text(
        f'<robot name="{escaped}"><link name="a"><visual><geometry><sphere radius="0.5"/></geometry>'
        '<material name="m"><color rgba="0 1 0 1"/></material></visual></link></robot>'
    )
    with bm.World() as world:
        deck = world.kinematic(paint(world, world.add_box((1, 1, 0.2), (0, 0, 0)), RED))
        bm.Playback(deck, lambda t: (t / 2, 0, 0))
        with bm.record(world, folder / "run.html", fps=10, **options):
            world.run(2)
            guest = world.load_urdf(folder / "guest.urdf", (1.5, 1.5, 0.5), useFixedBase=True)
            world.run(2)
            p.removeBody(guest, world.client)
            world.run(2)
    return folder / "run.html"


@pytest.mark.sweep(0)
def test_it_plays_seeks_and_orbits_from_disk(browser, tmp_path):
    with opened(browser, record(tmp_path)) as page:
        first = middle(until(page, lambda rgb: middle(rgb, RED) > 0), RED)
        until(page, lambda rgb: abs(middle(rgb, RED) - first) > 5)  # it plays by itself
        assert page.title() == "run"
        pause(page)
        go_to(page, 5.9)
        until(page, lambda rgb: middle(rgb, RED) > 310 and math.isnan(middle(rgb, GREEN)))
        go_to(page, 0.1)
        start = middle(until(page, lambda rgb: middle(rgb, RED) < 200), RED)
        assert middle(scene(page), RED) == pytest.approx(start, abs=1)  # it stays paused
        go_to(page, 3)
        rgb = until(page, lambda rgb: middle(rgb, GREEN) > 0 and 230 < middle(rgb, RED) < 280)

        page.mouse.move(260, 90)
        page.mouse.down()
        page.mouse.move(400, 90, steps=2)
        page.mouse.up()
        until(page, lambda now: abs(middle(now, GREEN) - middle(rgb, GREEN)) > 20)


@pytest.mark.sweep(0)
def test_titles_and_names_stay_text_and_each_control_has_a_name(browser, tmp_path):
    with opened(browser, record(tmp_path, title=NAME, names={0: NAME + "!"}), 900, 500) as page:
        pause(page)
        assert page.title() == page.get_by_role("heading").inner_text() == NAME
        assert page.get_by_role("list", name="Who is who").inner_text() == NAME + "!"
        for role in ("button", "textbox", "combobox"):
            assert f"- {role}\n" not in (tree := page.locator("body").aria_snapshot() + "\n")
            assert f"- {role}:" not in tree and f'- {role} "' in tree
        page.get_by_role("button", name="Show scene tree").click()
        page.get_by_text("/bodies", exact=True).click()
        assert NAME.replace("/", " ") in page.get_by_role("main").inner_text()
        assert page.locator("img[src=x], b").count() == 0


def command(line, page):
    main([*line.split(), "--html", str(page)])
    return page


def click_chart(page, title, share):
    chart = page.get_by_role("img", name=title)
    chart.click(position={"x": share * chart.bounding_box()["width"], "y": 20})


def cursors(page):
    return [
        float(each.get_attribute("style").strip("left: %;")) / 100 for each in page.locator(".cursor").all()
    ]


@pytest.mark.sweep(0)
def test_a_rides_page_is_its_report(browser, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLES)
    file = command("ride sea_state.csv --convention ned --friction 0.2", tmp_path / "ride.html")
    verdict = capsys.readouterr().out.splitlines()[0].removeprefix("FAILS: ")
    assert float(verdict.split()[1]) == pytest.approx(0.9, abs=0.015) and "m from t = 9.3 s" in verdict
    with opened(browser, file, 800, 500) as page:
        notes = page.get_by_role("complementary")
        for words in (verdict, "sea_state.csv", "0.4 x 0.4 x 0.4 m", "Slip (mm)", "Friction needed"):
            expect(notes).to_contain_text(words)
        pause(page)

        def gap(rgb):
            """From the red mark to the wooden box, in pixels."""
            rows, across = np.nonzero((rgb[..., 0] > 150) & (rgb[..., 1] < 40))
            wood = np.nonzero((rgb[..., 0] > rgb[..., 2] + 80) & (rgb[..., 1] > 90))
            return math.dist((rows.mean(), across.mean()), np.mean(wood, axis=1)) if len(rows) else math.nan

        page.get_by_role("button", name="first slip").click()
        at_time(page, 9.35)
        until(page, lambda rgb: gap(rgb) < 50)
        page.get_by_role("button", name="worst").click()
        at_time(page, 48.2, within=0.5)
        until(page, lambda rgb: gap(rgb) > 100)
        assert float(page.locator(".value").first.inner_text()) == pytest.approx(895, abs=15)
        click_chart(page, "Friction needed", 0.25)
        at_time(page, 15, within=0.4)
        assert cursors(page) == pytest.approx([0.25, 0.25], abs=0.01)
        page.get_by_role("button", name="Play", exact=True).click()
        # Any later time will do. Drawn in software, the page can skip many seconds at once.
        page.wait_for_function(
            "Math.min(...[...document.querySelectorAll('.cursor')].map((c) => parseFloat(c.style.left))) > 26"
        )


@pytest.mark.sweep(0)
def test_a_long_plans_page_follows_the_deck_and_says_what_sets_the_pace(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("route.csv").write_text("x,y\n0,0\n100,0\n100,40\n52,40\n")
    file = command("plan route.csv --speed 3 --blend-radius 3 --size 0.3 0.3 1.2", tmp_path / "plan.html")
    with opened(browser, file, 800, 500) as page:
        pause(page)
        for time, limit, speed in ((0.5, "the load tips", 1.1), (20, "speed", 3)):
            go_to(page, time)
            expect(page.locator(".stage").last).to_have_text(limit)
            assert float(page.locator(".value").first.inner_text()) == pytest.approx(speed, abs=0.1)
            until(page, lambda rgb: len(np.unique(columns(rgb, BLUE, 40))) > 100)


@pytest.mark.sweep(0)
def test_a_followed_body_stands_still_in_every_drawing(browser, tmp_path):
    with opened(browser, record(tmp_path, follow=0)) as page:
        start = middle(until(page, lambda rgb: middle(rgb, RED) > 0), RED)
        for time in (5, 1, 5.5, 0.5):
            assert middle(scene(page), RED) == pytest.approx(start, abs=1)
            page.get_by_role("textbox", name="Time in seconds").fill(str(time))


@pytest.mark.sweep(0)
def test_a_narrow_window_cuts_nothing_off(browser, tmp_path):
    with bm.World() as world:
        for channel, x in ((RED, -6), (GREEN, 6)):
            paint(world, world.add_box((1, 1, 1), (x, 0, 0), mass=0), channel)
        bm.save_picture(world, tmp_path / "now.html")
    for size in ((420, 500), (300, 700), (900, 260)):
        with opened(browser, tmp_path / "now.html", *size) as page:
            rgb = until(page, lambda rgb: len(columns(rgb, RED)) and len(columns(rgb, GREEN, 60)))
            assert columns(rgb, RED).min() > 2 and columns(rgb, GREEN, 60).max() < size[0] - 3


@pytest.mark.sweep(0)
def test_the_race_says_who_is_who_and_when_each_finished(browser, tmp_path):
    with opened(browser, command("demo race", tmp_path / "race.html"), 1000, 600) as page:
        assert page.title() == "A planned run against a plain acceleration limit"
        assert page.get_by_role("listitem").all_inner_texts() == ["planned", "a plain acceleration limit"]
        pause(page)
        for words, time in (("8.2 s planned", 8.2), ("10.9 s a plain", 10.9)):
            page.get_by_role("button", name=words).click()
            at_time(page, time)


@pytest.mark.sweep(0)
def test_the_laikago_is_black(browser, tmp_path):
    with bm.World() as world:
        world.load_urdf("laikago/laikago.urdf")
        bm.save_picture(world, tmp_path / "now.html")
    with opened(browser, tmp_path / "now.html") as page:
        until(page, lambda rgb: (rgb.max(axis=2) < 70).mean() > 0.05)


@pytest.mark.sweep(0)
def test_a_long_swing_is_in_view_with_its_mark_and_its_route(browser, tmp_path):
    with bm.World(time_step=1 / 60) as world:
        deck = world.kinematic(world.add_box((1.5, 1.5, 0.2), (0, 0, 0)))
        world.add_box((0.6, 0.6, 0.2), (0, 0, 0.23))
        bm.Playback(deck, lambda t: (4 * (1 - math.cos(2 * math.pi * t / 15)), 0, 0))
        with bm.record(world, tmp_path / "run.html", fps=4, paths=[[(0, -1, 0), (8, -1, 0)]]):
            world.run(1)
            paint(world, deck.id, BLUE)
            world.run(599)
    with opened(browser, tmp_path / "run.html", 800, 500) as page:
        pause(page)
        go_to(page, 7.5)
        rgb = until(page, lambda rgb: middle(rgb, BLUE) > 550)
        assert columns(rgb, BLUE).max() < 797
        assert columns(rgb, RED).mean() == pytest.approx(middle(rgb, BLUE), abs=15)
        assert np.ptp(columns(rgb, GREEN, 50)) > 400


@pytest.mark.sweep(0)
def test_ten_minutes_of_trails_make_a_small_page(browser, tmp_path):
    with bm.World(time_step=1 / 60) as world:
        bm.Spinner(world.kinematic(world.add_box((8, 8, 0.2), (0, 0, -0.1))), (0, 0, 0.5))
        for i in range(49):
            world.add_box((0.4, 0.4, 0.4), (i % 7 - 3, i // 7 - 3, 0.2))
        with bm.record(world, tmp_path / "run.html", trails=True):
            world.run(600)
    assert (tmp_path / "run.html").stat().st_size < 10e6
    with opened(browser, tmp_path / "run.html") as page:
        pause(page)
        go_to(page, 590)
        until(page, lambda rgb: (rgb[..., ::2].min(axis=2) > rgb[..., 1] + 80).sum() > 2000)


@pytest.mark.sweep(0)
def test_the_timeline_stops_at_its_end_and_follows_the_keyboard(browser, tmp_path):
    with opened(browser, record(tmp_path)) as page:
        pause(page)
        page.get_by_role("textbox", name="Time in seconds").fill("99")
        at_time(page, 6)
        page.get_by_role("slider", name="Timeline").focus()
        for key, time in (("Home", 0), ("PageUp", 1), ("ArrowRight", 1.1), ("End", 6), ("PageDown", 5)):
            page.keyboard.press(key)
            at_time(page, time, 0.01)
            expect(page.get_by_role("slider")).to_be_focused()
        track = page.locator(".mantine-Slider-trackContainer").bounding_box()
        page.mouse.move(track["x"] + track["width"] / 2, y := track["y"] + track["height"] / 2)
        page.mouse.down()
        at_time(page, 3.25, 0.2)
        page.mouse.move(track["x"] + track["width"] + 30, y, steps=4)
        page.mouse.up()
        page.wait_for_timeout(300)
        at_time(page, 6)
