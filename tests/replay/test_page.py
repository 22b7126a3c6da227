"""The replay page, in a real browser."""

import io
import shutil

import numpy as np
import pybullet as p
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import bulletmovers as bm

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
NAME = "<img src=x onerror=alert(1)><b>&amp;"

pytestmark = pytest.mark.skipif(BROWSER is None, reason="the page's tests need Chromium on the PATH")


def record(folder):
    """A red deck goes to the right. A green body, with a hostile name, is there only in the middle."""
    escaped = NAME.replace("&", "&amp;").replace("<", "&lt;")
    (folder / "guest.urdf").write_text(
        f'<robot name="{escaped}"><link name="a"><visual><geometry><sphere radius="0.5"/></geometry>'
        '<material name="m"><color rgba="0 1 0 1"/></material></visual></link></robot>'
    )
    with bm.World() as world:
        deck = world.kinematic(world.add_box((1, 1, 0.2), (0, 0, 0)))
        p.changeVisualShape(deck.id, -1, rgbaColor=(1, 0, 0, 1), physicsClientId=world.client)
        bm.Playback(deck, lambda t: (t / 2, 0, 0))
        with bm.record(world, folder / "run.html", fps=10):
            world.run(2)
            guest = world.load_urdf(folder / "guest.urdf", (1.5, 1.5, 0.5), useFixedBase=True)
            world.run(2)
            p.removeBody(guest, world.client)
            world.run(2)
    return folder / "run.html"


def seen(page):
    """For red and for green, the mean column of the pixels of that colour; None if there are hardly any."""
    rgb = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)
    found = [np.nonzero(rgb[..., i] > 120 + np.delete(rgb, i, axis=2).max(axis=2))[1] for i in (0, 1)]
    return [columns.mean() if len(columns) > 100 else None for columns in found]


def until(page, condition):
    for _ in range(200):
        if condition(*(places := seen(page))):
            return places
        page.wait_for_timeout(50)
    pytest.fail(f"the page shows {places}")


def test_it_plays_from_disk_with_no_request_and_no_error(tmp_path):
    address, requests, errors = record(tmp_path).as_uri(), [], []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=FLAGS) as browser,
    ):
        page = browser.new_page(viewport={"width": 520, "height": 400})
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        page.add_style_tag(content="[role=alert] { display: none }")  # that the rendering is in software
        first, _ = until(page, lambda red, green: red)
        until(page, lambda red, green: red and abs(red - first) > 5)  # it plays by itself

        # While it plays, the page keeps rewriting the clock, and would garble a time that is typed there.
        page.locator("button:has(.tabler-icon-player-pause-filled)").click()
        page.locator(".tabler-icon-player-play-filled").wait_for()
        clock = page.get_by_role("textbox").first

        def scrub(time, condition):
            clock.fill(str(time))
            return until(page, condition)

        end, _ = scrub(5.9, lambda red, green: red and red > 330 and not green)
        middle, guest = scrub(3, lambda red, green: red and green)
        start, _ = scrub(0.1, lambda red, green: red and red < 190 and not green)
        assert start + 50 < middle < end - 50
        page.wait_for_timeout(300)
        assert seen(page)[0] == pytest.approx(start, abs=1)  # it stays paused

        scrub(3, lambda red, green: green)
        page.mouse.move(260, 60)
        page.mouse.down()
        page.mouse.move(400, 60, steps=2)
        page.mouse.up()
        until(page, lambda red, green: green and abs(green - guest) > 20)  # it orbits

        page.get_by_role("button", name="Show scene tree").click()
        for folder in ("/world", "/bodies"):
            page.get_by_text(folder, exact=True).click()
        assert NAME in page.locator("body").inner_text()
        assert page.locator("img[src=x]").count() == 0
    assert ([url for url in requests if not url.startswith(("data:", "blob:"))], errors) == ([address], [])
