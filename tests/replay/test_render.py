"""`render`: a picture of the present, as an array."""

import gc

import numpy as np
import pybullet as p
import pytest
from pages import BLUE, GREEN, RED, columns, middle, paint
from PIL import Image

import bulletmovers as bm
from bulletmovers.replay import pictures


def seen(world, **options):
    return bm.render(world, size=(160, 100), **options).astype(int)


def clients():
    return sum(map(p.isConnected, range(100)))


def test_it_shows_the_present_as_save_picture_does(world, tmp_path):
    left, right = (
        paint(world, world.add_box((1, 1, 1), (x, 0, 0), mass=0), c) for x, c in ((0, RED), (3, GREEN))
    )
    image = bm.render(world)
    assert (image.shape, image.dtype, image.flags.c_contiguous) == ((400, 640, 3), np.uint8, True)
    bm.save_picture(world, tmp_path / "a.png", size=(640, 400))
    saved = np.asarray(Image.open(tmp_path / "a.png")).astype(int)
    for channel in (RED, GREEN):
        ours, theirs = (columns(each, channel, 60).mean() for each in (image.astype(int), saved))
        assert ours == pytest.approx(theirs, abs=2)
    p.resetBasePositionAndOrientation(left, (6, 0, 0), (0, 0, 0, 1), world.client)
    assert middle(rgb := seen(world), RED) > middle(rgb, GREEN)
    paint(world, left, BLUE)
    p.removeBody(right, world.client)
    assert (
        not len(columns(rgb := seen(world), RED)) and not len(columns(rgb, GREEN)) and middle(rgb, BLUE) > 0
    )


def test_a_followed_body_stays_in_its_place_and_the_ground_does_not_rise_with_it(world):
    deck = world.kinematic(paint(world, world.add_box((1, 1, 0.2), (0, 0, 0)), RED))
    bm.Playback(deck, lambda t: (0, 0, t))
    start, first = world.snapshot(), seen(world, follow=deck)
    world.run(0.5)
    later = seen(world, follow=deck)
    assert middle(later, RED) == pytest.approx(middle(first, RED), abs=0.5) and (later != first).mean() > 0.02
    world.restore(start)
    assert (seen(world, follow=deck) == first).all()


def test_shapes_are_used_again_and_their_number_is_bounded(world, monkeypatch):
    monkeypatch.setattr(pictures, "_MOST_SPARE", 5000)
    counts = []
    for size in [1.0] * 3 + [*np.linspace(0.5, 0.9, 12)]:
        p.resetSimulation(physicsClientId=world.client)
        paint(world, world.add_box((size, 1, 1), (0, 0, 0)), RED)
        assert middle(seen(world), RED) > 0
        painter = world._client.painter
        counts.append(p.getNumBodies(painter._cast.renderer._client))
    assert counts[:3] == [1, 1, 1] and max(counts) == 5


def test_its_renderer_goes_with_the_world(client):
    gc.collect()
    before = clients()
    with bm.World() as world:
        assert seen(world).shape == (100, 160, 3) and clients() == before + 2
    assert clients() == before
    seen(bm.World.attach(client))
    gc.collect()
    assert clients() == before
