"""Opening a page in Chromium, and reading its 3D view."""

import contextlib
import io
import math

import numpy as np
import pybullet as p
import pytest
import viser
from PIL import Image
from websockets.sync.client import connect

NAME = "<img src=x onerror=alert(1)></title></script><b>&amp;{{ 1 }}"
RED, GREEN, BLUE = range(3)


@contextlib.contextmanager
def opened(browser, place, width=520, height=400):
    """The page of a file or an address. It must ask for nothing from elsewhere, and report no error."""
    requests, errors, url = [], [], place if isinstance(place, str) else place.as_uri()
    with browser.new_page(viewport={"width": width, "height": height}) as page:
        page.set_default_timeout(90_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url.replace("ws:", "http:")))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        hide_alerts(page)
        yield page
    asked = [each.rstrip("/") for each in requests if not each.startswith(("data:", "blob:"))]
    assert set(asked) == {url} if isinstance(place, str) else asked == [url]  # a file asks once, for itself
    assert errors == []


def hide_alerts(page):
    """viser warns that the rendering is in software."""
    page.add_style_tag(content="[role=alert] { display: none }")


def scene(page, frame=None):
    """The pixels of the 3D view."""
    picture = page.screenshot(clip=(frame or page).locator("canvas[data-engine]").bounding_box())
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)


def columns(rgb, channel, by=120):
    """The columns of the pixels at which one channel outshines the others."""
    return np.nonzero(rgb[..., channel] > by + np.delete(rgb, channel, axis=2).max(axis=2))[1]


def until(page, condition, frame=None):
    """The first picture of the scene that meets a condition."""
    for _ in range(100):
        if condition(rgb := scene(page, frame)):
            return rgb
        page.wait_for_timeout(50)
    pytest.fail("the page does not show that")


def middle(rgb, channel):
    """The mean column of a colour; NaN if there is hardly any of it."""
    return found.mean() if len(found := columns(rgb, channel)) > 100 else math.nan


def paint(world, body_id, channel):
    p.changeVisualShape(body_id, -1, rgbaColor=(*np.eye(3)[channel], 1), physicsClientId=world.client)
    return body_id


def socket_to(url, **options):
    address = url.replace("http:", "ws:")
    return connect(
        address, subprotocols=[f"viser-v{viser.__version__}"], proxy=None, max_queue=None, **options
    )
