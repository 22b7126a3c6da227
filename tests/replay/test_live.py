"""The live view. Each test starts its own server, and talks to that alone."""

import contextlib
import signal
import socket
import subprocess
import sys
import threading
import time

import msgspec
import numpy as np
import pybullet as p
import pytest
from pages import BLUE, GREEN, NAME, RED, columns, hide_alerts, middle, opened, paint, socket_to, until
from playwright.sync_api import expect
from scenes import bodies, readings
from websockets.exceptions import InvalidStatus

import bulletmovers as bm

CAMERA = {"wxyz": (1, 0, 0, 0), "position": (3, 3, 3), "look_at": (0, 0, 0), "up_direction": (0, 0, 1)}
CAMERA |= {"fov": 1.0, "near": 0.1, "far": 100.0, "image_height": 400, "image_width": 600}


@contextlib.contextmanager
def watching(url):
    """A client that says where its camera is, as a tab does when it opens."""
    with socket_to(url) as client:
        client.send(msgspec.msgpack.encode({"type": "ViewerCameraMessage", **CAMERA}))
        yield client


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rsplit(":")[-1]))) == 0


def nodes(view, folder):
    return [
        node for name, node in view.server.scene._handle_from_node_name.items() if name.startswith(folder)
    ]


def shuttle(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    bm.MovingPlatform(deck, [(3, 0, 1), (0, 0, 0)])
    return deck, crate


def test_watching_slows_a_run_to_its_speed_and_changes_nothing(world, capsys):
    with bm.World() as twin:
        (_, crate), _ = shuttle(world), shuttle(twin)
        with bm.view(world, speed=0.5, paths=True, trails=True) as view, watching(view.url):
            view.wait()
            start = time.perf_counter()
            world.run(0.3)
            assert time.perf_counter() - start > 0.45  # 0.6, less what it may catch up
        twin.run(0.3)
        assert (readings.position(world, crate) == readings.position(twin, crate)).all()
    assert capsys.readouterr() == ("", f"Watch it at {view.url}\n")
    assert not is_listening(view.url) and not world.stepped._handlers and "closed" in repr(view)
    view.close()
    view.wait()


def test_ticks_run_free_while_nobody_watches_and_when_they_are_replays(world, monkeypatch):
    monkeypatch.setattr("bulletmovers.replay.live._GRACE", 0.0)
    world.load_urdf("plane.urdf")
    predictor = bm.Predictor(agent := bm.MovementAgent(world, (0, 0, 0)))
    with bm.view(world, speed=1e-6) as view:  # a tick that kept to that would take over an hour
        predictor.apply((1, 0))
        state = agent.get_state()
        with watching(view.url):
            view.wait()
        soon(lambda: not view._is_watched())
        predictor.apply((1, 0))
        assert not world.stepped._handlers
        with watching(view.url):
            view.wait()
            assert predictor.reconcile(0, {**state, "yaw": state["yaw"] + 0.1}) is not None
    assert world.time == pytest.approx(2 * predictor.ticks_per_input / 240)


def test_the_scene_keeps_up_with_bodies_that_come_and_go_and_with_a_restore(world):
    _, crate = shuttle(world)
    start = world.snapshot()

    def places():
        view.wait()
        found = [node.batched_positions for node in nodes(view, "/bodies/") if "marks" not in node.name]
        return np.array(sorted(np.concatenate(found).tolist()))

    with (
        bm.view(world, speed=None, fps=1000, trails=[crate], names={crate: "crate"}) as view,
        watching(view.url),
    ):
        first = places()
        for _ in range(20):
            world.step(20)
            view.wait()
        assert places()[-1] == pytest.approx(readings.position(world, crate), abs=0.002)
        world.restore(start)
        assert places() == pytest.approx(first)
        steps = np.concatenate([node.points for node in nodes(view, "/world/trails/")])
        assert 0 < np.ptp(steps, axis=1).max() < 0.2  # so the restore left no line
        p.removeBody(crate, world.client)
        assert len(places()) == 1 and not nodes(view, "/labels/")
        for number in range(50):
            ball = world.load_urdf("sphere2.urdf", (9, number, 0))
            assert places()[-1] == pytest.approx((9, number, 0), abs=0.002)
            p.removeBody(ball, world.client)
        assert len(places()) == len(nodes(view, "/bodies/")) == len(view._recording.tracks) == 1


def test_a_world_may_close_before_its_view():
    with bm.World() as world:
        view = bm.view(world)
    with view, watching(view.url):
        view.wait()
    assert not is_listening(view.url)


def test_a_port_that_is_taken_is_refused_and_so_is_another_site(world):
    with bm.view(world) as view:
        with pytest.raises(OSError, match="in use"):
            bm.view(world, port=view.server.get_port())
        assert view.server.get_host() == "127.0.0.1"
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(view.url, origin="http://other.invalid")
    with bm.view(world, port=view.server.get_port()) as again:
        assert again.url == view.url


@pytest.mark.sweep(0)
@pytest.mark.parametrize("watched", [False, True])
def test_ctrl_c_stops_the_demo_and_its_server(watched):
    command = [sys.executable, "-m", "bulletmovers", "demo", "--live"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as demo:
        url = demo.stderr.readline().split()[-1]
        with watching(url) if watched else contextlib.nullcontext():
            time.sleep(0.5)
            demo.send_signal(signal.SIGINT)
            assert (demo.wait(60), demo.stderr.read()) == (130, "")
    assert not is_listening(url)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # which a shell's background job ignores


def test_one_ctrl_c_ends_a_pause(world):
    shuttle(world)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), bm.view(world) as view, watching(view.url):
            view.wait()
            view._controls.is_paused = True
            world.heartbeat.connect(
                lambda dt: threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            )
            world.run(10)
    finally:
        signal.signal(signal.SIGINT, before)
    assert world.time == pytest.approx(1 / 240) and not is_listening(view.url)


@pytest.mark.sweep(0)
def test_a_browser_shows_bodies_ropes_labels_and_paths_through_a_restore_and_a_reload(browser, world):
    deck = world.kinematic(paint(world, world.add_box((1, 1, 0.2), (0, 0, 0)), RED))
    bm.MovingPlatform(deck, [(3, 0, 0)], speed=3, mode="once")
    posts = [world.add_box((0.1, 0.1, 0.1), (x, 2, 1), mass=x) for x in (0, 3)]
    bm.Rope(*(bm.Attachment(world, post, (0, 0, 0)) for post in posts))
    world.gravity = (0, 0, 0)
    start, path = world.snapshot(), [(0, -1, 0), (3, -1, 0)]
    with (
        bm.view(world, speed=None, paths=[path], title=NAME, names={deck: NAME}) as view,
        opened(browser, view.url, 1000, 500) as page,
    ):
        view.wait()
        page.get_by_role("button", name="Minimize panel").click()
        first = middle(until(page, lambda rgb: middle(rgb, RED) > 0), RED)
        until(page, lambda rgb: len(columns(rgb, GREEN, 50)) > 100)  # the path
        until(page, lambda rgb: (rgb[:, :700].max(axis=2) < 60).any(axis=0).sum() > 150)  # the rope
        assert NAME in page.locator("body").inner_text() and page.locator("img[src=x], b").count() == 0
        world.run(4)
        view.wait()
        until(page, lambda rgb: middle(rgb, RED) > first + 150)
        world.restore(start)
        world.step()
        view.wait()
        until(page, lambda rgb: abs(middle(rgb, RED) - first) < 3)
        guest = paint(world, world.add_box((1, 1, 1), (1.5, 1, 0), mass=0), BLUE)
        view.wait()
        until(page, lambda rgb: len(columns(rgb, BLUE, 190)) > 1000)
        page.reload()
        hide_alerts(page)
        until(page, lambda rgb: len(columns(rgb, BLUE, 190)) > 1000 and middle(rgb, RED) > 0)
        p.removeBody(guest, world.client)
        view.wait()
        until(page, lambda rgb: len(columns(rgb, BLUE, 190)) < 100 and middle(rgb, RED) > 0)


@pytest.mark.sweep(0)
def test_the_page_pauses_steps_and_changes_the_speed(browser, world):
    deck = world.kinematic(paint(world, world.add_box((1, 1, 0.2), (5e5, 0, 0)), RED))
    bm.Playback(deck, lambda t: (5e5 + t, 0, 0))
    done = threading.Event()
    with bm.view(world, follow=deck) as view, opened(browser, view.url, 900, 400) as page:
        view.wait()
        (thread := threading.Thread(target=world.run_until, args=(done.is_set, 1e9), daemon=True)).start()
        first = middle(until(page, lambda rgb: middle(rgb, RED) > 0), RED)
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Play").wait_for()
        page.reload()
        hide_alerts(page)
        page.get_by_role("button", name="Play").wait_for()
        paused_at = world.time
        for ticks in (1, 2):
            page.get_by_role("button", name="Step").click()
            expect(page.get_by_role("textbox")).to_have_value(
                f"{paused_at + ticks / 240:.3f} s", timeout=90_000
            )
        page.get_by_role("combobox", name="Speed").click()
        page.get_by_role("option", name="free").click()
        page.get_by_role("button", name="Play").click()
        soon(lambda: world.time > paused_at + 100)
        done.set()
        thread.join()
        until(page, lambda rgb: abs(middle(rgb, RED) - first) < 3)
