"""Writing a recording as one HTML file, with viser. Its server runs only meanwhile, on the loopback."""

from pathlib import Path

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.files import write_whole
from bulletmovers.core.turns import composed
from bulletmovers.replay.framing import Framing
from bulletmovers.replay.notes import ASPECT, HOLD, Notes, with_notes
from bulletmovers.replay.server import local_server
from bulletmovers.replay.stage import Script, Stage

_TRAIL_PIECES = 300  # the steps in which trails grow


def write_page(framing: Framing, path: Path, notes: Notes) -> None:
    recording = framing.recording
    named = {track.body_id: track for track in recording.tracks if track.label and track.shapes}
    key = [(track.label or "", track.colour) for track in named.values()]
    page = with_notes(_viewer(framing), notes, key, is_still=len(recording.times) == 1)
    write_whole(path, lambda draft: draft.write_text(page, encoding="utf-8", errors="replace"))


def _viewer(framing: Framing) -> str:
    """Return viser's page that plays a recording."""
    times, camera = framing.recording.times, framing.camera(ASPECT)
    focus = composed(framing.focus, np.array([*camera.target, *pm.NO_TURN]))
    trails, drawn_to = framing.trails(camera.distance, stride := 1 + len(times) // _TRAIL_PIECES), 0
    with local_server() as server, server.atomic():  # or each message would wake the server's thread
        stage = Stage(server, focus[0, :3], framing, camera._replace(target=pm.ZERO))
        script, serializer = Script(stage, framing.recording, focus), server.get_scene_serializer()
        for frame, wait in enumerate([*np.diff(times).tolist(), HOLD * (len(times) > 1)]):
            script.play(frame)
            if frame % stride == 0 or frame + 1 == len(times):
                stage.draw(f"/world/trails/{frame}", trails.between(drawn_to, frame).moved(-stage.origin))
                drawn_to = frame
            serializer.insert_sleep(wait)
        return serializer.as_html()
