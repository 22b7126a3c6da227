"""Writes the API reference to docs/reference/, from the docstrings. Any warning stops it."""

import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path

import pdoc
from pdoc.doc import Class, Doc, Module

MODULES = ("bulletmovers", "bulletmovers.testing")
HERE = Path(__file__).parent


def public(module: Module) -> Iterator[Doc]:
    """All that needs a docstring of its own. A dataclass describes its fields itself."""
    for item in module.members.values():
        yield item
        if isinstance(item, Class):
            fields = dataclasses.fields(item.obj) if dataclasses.is_dataclass(item.obj) else ()
            names = item.members.keys() - {field.name for field in fields}
            members = [item.members[name] for name in sorted(names) if not name.startswith("_")]
            yield from (member for member in members if member.taken_from[0].startswith("bulletmovers"))


if __name__ == "__main__":
    warnings.simplefilter("error")
    items = [item for name in MODULES for item in public(Module.from_name(name))]
    if bare := [item.fullname for item in items if not item.docstring]:
        raise SystemExit(f"These have no docstring: {', '.join(bare)}")
    pdoc.render.configure(docformat="google", show_source=False, template_directory=HERE / "templates")
    pdoc.pdoc(*MODULES, output_directory=HERE / "reference")
    print(f"Open {HERE / 'reference' / 'index.html'}")
