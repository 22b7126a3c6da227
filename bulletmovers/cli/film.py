"""Recording a world as an animated GIF, without a display."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bulletmovers.bullet import view
from bulletmovers.core.errors import require
from bulletmovers.sim.world import World

if TYPE_CHECKING:
    from PIL.Image import Image

_WIDTH, _HEIGHT = 720, 270  # pixels, for all panels together
_FRAME = 0.1  # s that each frame is shown
_MAX_FRAMES = 150  # a longer run becomes a time-lapse
_SUPERSAMPLE = 1.5  # the renderer does no anti-aliasing


class Film:
    """Gathers frames of a run of `seconds`, with one captioned panel for each camera."""

    def __init__(self, seconds: float) -> None:
        require("--gif", "PIL", "tqdm")
        self._interval = max(_FRAME, seconds / _MAX_FRAMES)
        self._frames: list[Image] = []

    def shoot(self, world: World, time: float, cameras: Mapping[str, view.Camera]) -> None:
        """Take a frame, if one is due `time` seconds into the run."""
        from PIL import Image, ImageDraw

        if time + 1e-9 < len(self._frames) * self._interval:
            return
        width, frame = _WIDTH // max(len(cameras), 1), Image.new("RGB", (_WIDTH, _HEIGHT), "white")
        draw = ImageDraw.Draw(frame)
        for panel, (caption, camera) in enumerate(cameras.items()):
            pixels = view.render(world.client, camera, int(width * _SUPERSAMPLE), int(_HEIGHT * _SUPERSAMPLE))
            picture = Image.fromarray(pixels).resize((width - 2, _HEIGHT), Image.Resampling.BOX)
            frame.paste(picture, (panel * width + 1, 0))
            draw.text((panel * width + 10, 6), caption, "black", font_size=16)
        self._frames.append(frame)

    def save(self, path: Path) -> None:
        palette = self._frames[len(self._frames) // 2].quantize(96)  # one for all frames, so none flicker
        first, *rest = (frame.quantize(palette=palette, dither=0) for frame in self._frames)  # type: ignore[arg-type]
        first.save(path, "GIF", save_all=True, append_images=rest, duration=1000 * _FRAME, loop=0)
