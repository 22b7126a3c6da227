"""LiveView: a world shown in a browser as it runs, and the controls that set its pace."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import viser

from bulletmovers.bullet.view import Camera
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.signal import Connection
from bulletmovers.replay import notebook
from bulletmovers.replay.framing import Framing, ViewOptions
from bulletmovers.replay.lines import TRAIL, Lines
from bulletmovers.replay.notes import ASPECT
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.server import local_server
from bulletmovers.replay.stage import Script, Stage
from bulletmovers.replay.tracks import BodyTrack, pose_numbers
from bulletmovers.world.world import World, subsystems_of

_GRACE = 10.0  # s for which a tab that has closed still counts as watching, as it may be reloading
_SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, math.inf)
_DRAWING_SHARE = 0.25  # of the wall's time, at most
_LAG = 0.1  # s by which ticks may fall behind the wall's clock, and still catch up
_SHORTEST_NAP = 0.004  # s; a shorter sleep is not worth its system call
_NAP = 0.05  # s; a longer one would delay the controls
_ROOM = 1.25  # times the distance that just takes in the scene, as it may yet spread
_TRAIL_PIECES, _PIECE_FRAMES = 60, 30


class LiveView:
    """A live view of a world, which `view` returns. A `with` block closes it when it ends.

    Args:
        world: the world to show.
        recording: a live recording of it.
        survey: returns one of the present that has the movers' routes, for the camera to take in.
        options: what the camera follows, and which bodies have trails.
        port: the port to listen on, or 0.
        speed: the simulated seconds for each real one, which may be infinite.
        fps: the most frames for each real second.
        title: text for the top of the controls.
    """

    url: str
    """The address to open in a browser."""
    server: viser.ViserServer
    """viser's server, for controls and shapes of your own."""

    def __init__(
        self,
        world: World,
        recording: Recording,
        survey: Callable[[], Recording],
        options: ViewOptions,
        *,
        port: int,
        speed: float,
        fps: float,
        title: str | None,
    ) -> None:
        self._world, self._recording, self._survey, self._options = world, recording, survey, options
        self._journal, self._interval = subsystems_of(world).schedule.journal, 1 / fps
        self._watched_until = self._due = self._next_frame = 0.0  # on the wall's clock
        self._newcomers: list[viser.ClientHandle] = []
        self._focus = np.array([pose_numbers(pm.IDENTITY)])
        self._connection: Connection | None = None  # to `stepped`, only while it is watched
        self._switching = threading.Lock()
        with contextlib.ExitStack() as self._closing:
            self._closing.callback(self._let_go)  # last, when no more tabs can come
            self.server = self._closing.enter_context(local_server(port))
            self.url = f"http://127.0.0.1:{self.server.get_port()}"
            self._controls = _Controls(self.server.gui, speed, title)
            framing = Framing(survey(), options)
            # A kilometre from the origin, single precision is still good for a tenth of a millimetre.
            origin = np.round((framing.focus[0, :3] + framing.camera(ASPECT).target) / 2000) * 2000
            self._focus[0, :3] = origin
            self._stage = Stage(self.server, origin, framing, self._camera(framing))
            self._trails = _RecentTrails(self._stage, options.trails)
            self._draw()
            self.server.on_client_connect(self._arrive)
            self.server.on_client_disconnect(self._leave)
            self._closing = self._closing.pop_all()

    def wait(self) -> None:
        """Return once someone is watching. Until then ticks run free, so a short run would be missed."""
        while self._is_open():
            if self._is_watched():
                self._draw()
                return
            time.sleep(_NAP)

    def close(self) -> None:
        """Stop the server. A tab that is open keeps the last frame. May be repeated."""
        with self._closing:
            if self.server.get_clients():
                self._draw()
                time.sleep(_NAP)  # for the server's thread to send it

    def __enter__(self) -> LiveView:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<a view {f'at {self.url}' if self._is_open() else 'that is closed'}>"

    def _repr_html_(self) -> str | None:
        if not self._is_open():
            return None
        self._draw()
        return notebook.frame("A live view", src=self.url)

    def _is_open(self) -> bool:
        return self.server.get_event_loop().is_running()

    async def _arrive(self, client: viser.ClientHandle) -> None:
        self._newcomers.append(client)
        with self._switching:
            self._connection = self._connection or self._world.stepped.connect(self._after_tick)
            self._watched_until = math.inf

    async def _leave(self, client: viser.ClientHandle) -> None:
        if not self.server.get_clients():
            self._watched_until = time.perf_counter() + _GRACE

    def _is_watched(self) -> bool:
        return time.perf_counter() < self._watched_until

    def _let_go(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()
        self._connection, self._watched_until = None, 0.0

    def _after_tick(self, dt: float) -> None:
        with self._switching:
            if not self._is_watched():
                self._let_go()
        if self._connection is not None and not self._journal.replaying:
            self._recording.advance(dt)
            self._trails.advance(dt)
            self._due = max(self._due + dt / self._controls.speed, time.perf_counter() - _LAG)
            self._hold()

    def _hold(self) -> None:
        """Draw a frame if one is due, and return when the next tick is."""
        controls, is_drawn = self._controls, False
        while self._is_watched() and not self._world._tick.is_interrupted:
            now = time.perf_counter()
            if self._newcomers or (not is_drawn and (controls.is_paused or now >= self._next_frame)):
                self._draw()
                is_drawn = True
            elif controls.is_paused:
                self._due = now
                if controls.steps.acquire(timeout=_NAP):
                    return
            elif self._due - now > _SHORTEST_NAP:
                time.sleep(min(self._due - now, _NAP))
            else:
                return

    def _draw(self) -> None:
        if not subsystems_of(self._world).client.is_open():
            return
        start, recording = time.perf_counter(), self._recording
        recording.add_frame()
        for track in recording.tracks if self._options.follow is not None else ():
            if track.body_id == self._options.follow:
                self._focus[0, :3] = track.poses[0, 0, :3]
        with self.server.atomic():
            if self._newcomers:
                self._welcome()
            Script(self._stage, recording, self._focus).play(0)
            self._trails.extend(recording, self._world.time)
            self._controls.clock.value = f"{self._world.time:.3f} s"
        self.server.flush()
        self._next_frame = start + max(self._interval, (time.perf_counter() - start) / _DRAWING_SHARE)

    def _welcome(self) -> None:
        """Point the camera of each tab that has just opened at the scene as it is now."""
        framing = Framing(self._survey(), self._options)
        self._stage.aim(framing, self._camera(framing))
        start = self.server.initial_camera
        while self._newcomers:
            if (client := self._newcomers.pop()).client_id in self.server.get_clients():
                for name in ("position", "look_at", "near", "far"):
                    setattr(client.camera, name, getattr(start, name))

    def _camera(self, framing: Framing) -> Camera:
        """Return a framing's camera, in the axes of the scene."""
        camera = framing.camera(ASPECT)
        if self._options.follow is not None:
            return camera
        x, y, z = (camera.target - self._focus[0, :3]).tolist()
        return camera._replace(target=(x, y, z), distance=_ROOM * camera.distance)


class _Controls:
    """The panel on the page. The server's threads set its values, and the world's thread reads them."""

    def __init__(self, gui: viser.GuiApi, speed: float, title: str | None) -> None:
        self.speed, self.is_paused, self.steps = speed, False, threading.Semaphore(0)
        gui.configure_theme(show_logo=False, show_share_button=False, control_width="small")
        gui.set_panel_label(title)
        self.clock: Any = gui.add_text("Time", "", disabled=True)
        speeds = {_name_of(each): each for each in [*sorted({*_SPEEDS, speed}), speed]}
        menu = gui.add_dropdown("Speed", list(speeds), initial_value=_name_of(speed))
        pause, step = gui.add_button("Pause"), gui.add_button("Step", disabled=True)

        @menu.on_update
        async def choose(event: object) -> None:
            self.speed = speeds.get(menu.value, self.speed)

        @pause.on_click
        async def toggle(event: object) -> None:
            self.is_paused, self.steps = not self.is_paused, threading.Semaphore(0)
            pause.label, step.disabled = "Play" if self.is_paused else "Pause", not self.is_paused

        @step.on_click
        async def take_step(event: object) -> None:
            self.steps.release()


def _name_of(speed: float) -> str:
    return "free" if speed == math.inf else f"{speed:g}x"


class _RecentTrails:
    """The lines behind some bodies, in pieces of which the oldest makes way for the newest.

    `bodies` are their ids, or None for all.
    """

    def __init__(self, stage: Stage, bodies: Collection[int] | None) -> None:
        self._stage, self._bodies, self._frames, self._time = stage, bodies, 0, 0.0
        self._places: dict[BodyTrack, Array] = {}
        self._piece: list[Array] = []

    def advance(self, dt: float) -> None:
        self._time += dt

    def extend(self, recording: Recording, now: float) -> None:
        """Add the way since the last frame, unless the clock has jumped, as it does in a restore."""
        if self._bodies is not None and not self._bodies:
            return
        before = self._places if math.isclose(now, self._time) else {}
        self._time = now
        self._places = {
            track: track.poses[0, 0, :3] - self._stage.origin
            for track in recording.tracks
            if track.body_id is not None and (self._bodies is None or track.body_id in self._bodies)
        }
        pairs = [(before[track], place) for track, place in self._places.items() if track in before]
        steps = np.reshape(pairs, (-1, 2, 3))
        number, index = divmod(self._frames, _PIECE_FRAMES)
        self._piece = [*self._piece[:index], steps[np.ptp(steps, axis=1).any(axis=1)]]
        self._frames += 1
        drawn = Lines.of([(np.concatenate(self._piece), TRAIL)])
        self._stage.draw(f"/world/trails/{number % _TRAIL_PIECES}", drawn)
