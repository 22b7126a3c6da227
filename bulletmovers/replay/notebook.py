"""The HTML by which things show themselves in a notebook. All text in it is escaped."""

import base64
import html
from collections.abc import Mapping

_HEIGHT = 520  # pixels


def frame(title: str, **source: str) -> str:
    """Return a frame that holds another page, from its `src` or its `srcdoc`."""
    attributes = "".join(
        f' {name}="{html.escape(value)}"' for name, value in {"title": title, **source}.items()
    )
    return f'<iframe{attributes} width="100%" height="{_HEIGHT}" style="border: 1px solid #ddd"></iframe>'


def image(description: str, kind: str, data: bytes) -> str:
    """Return a picture whose `kind` is "png" or "gif"."""
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img alt="{html.escape(description)}" src="{source}" style="max-width: 100%">'


def table(caption: str, rows: Mapping[str, str]) -> str:
    cells = (
        f"<tr><th>{html.escape(name)}</th><td>{html.escape(text)}</td></tr>" for name, text in rows.items()
    )
    return f"<p>{html.escape(caption)}</p><table>{''.join(cells)}</table>"
