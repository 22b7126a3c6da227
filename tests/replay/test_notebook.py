"""A real notebook, run by a kernel. What it shows is then opened in a browser."""

import base64
import io
import re

import nbformat
import pytest
from nbclient import NotebookClient
from pages import NAME, RED, middle, paint, until
from PIL import Image
from scenes import bodies

import bulletmovers as bm
from bulletmovers.replay import notebook

CELLS = {
    "scene": """
import pybullet as p, bulletmovers as bm, bulletmovers.testing
world = bm.World()
deck = world.kinematic(world.add_box((2, 2, 0.2), (0, 0, 0)))
crate = world.add_box((0.4, 0.4, 0.4), (0, 0, 0.3))
p.changeVisualShape(deck.id, -1, rgbaColor=(1, 0, 0, 1), physicsClientId=world.client)
platform = bm.MovingPlatform(deck, [(1, 0, 0), (0, 0, 0)])""",
    "view": "view = bm.view(world)\nview",
    "closed": "world.run(1)\nview.close()\nview",
    "page": f"with bm.record(world, 'run.html', title={NAME!r}) as run:\n    world.run(1)\nrun",
    "gif": "with bm.record(world, 'run.gif', fps=2, size=(80, 50)) as run:\n    world.run(1)\nrun",
    "report": "bm.testing.measure_ride(deck, crate, 1)",
}


def picture_in(text):
    return Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,(.*?)"', text)[1])))


@pytest.mark.sweep(0)
def test_a_view_a_recording_and_a_report_show_themselves(browser, tmp_path):
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS.values()])
    NotebookClient(book, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = dict(zip(CELLS, (cell.outputs for cell in book.cells), strict=True))
    assert [len(outputs[name]) for name in list(CELLS)[1:]] == [2, 1, 1, 1, 1]  # so viser announces nothing
    shown = {name: each[-1].data.get("text/html") for name, each in outputs.items() if name != "scene"}
    assert f'src="{outputs["view"][0].text.split()[-1]}"' in shown["view"] and shown["closed"] is None
    assert picture_in(shown["gif"]).n_frames == 3 and picture_in(shown["report"]).width > 500
    assert "<p>held" in shown["report"] and "greatest slip" in shown["report"]
    with browser.new_page(viewport={"width": 600, "height": 540}) as page:
        page.set_default_timeout(90_000)
        (tmp_path / "book.html").write_text(shown["page"], encoding="utf-8")
        page.goto((tmp_path / "book.html").as_uri())
        assert page.frame_locator("iframe").get_by_role("heading").inner_text() == NAME
        until(page, lambda rgb: middle(rgb, RED) > 0, page.frame_locator("iframe"))


@pytest.mark.sweep(0)
def test_a_views_frame_works_in_another_sites_page(browser, world, tmp_path):
    paint(world, world.add_box((1, 1, 1), (0, 0, 0)), RED)
    with bm.view(world) as view, browser.new_page(viewport={"width": 900, "height": 540}) as page:
        page.set_default_timeout(90_000)
        (tmp_path / "book.html").write_text(view._repr_html_(), encoding="utf-8")
        page.goto((tmp_path / "book.html").as_uri())
        until(page, lambda rgb: middle(rgb, RED) > 0, page.frame_locator("iframe"))


def test_a_recording_shows_no_earlier_file_and_text_stays_text(world, tmp_path):
    bodies.deck(world)
    (tmp_path / "a.html").write_text("earlier")
    with bm.record(world, tmp_path / "a.html") as run:
        assert run._repr_html_() is None and "when its block ends" in repr(run)
    assert run.path == tmp_path / "a.html" and run._repr_html_().count("<") == 2
    assert "<img" not in notebook.table(NAME, {NAME: NAME})
