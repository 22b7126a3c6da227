"""The `bulletmovers` command."""

import argparse
import re
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from bulletmovers.cli import demo, plan, ride
from bulletmovers.cli.results import BAD_INPUT, one_line
from bulletmovers.core.errors import BulletMoversError

_INTERRUPTED = 130
_COMMANDS = {
    "demo": (demo, "run a scene and print what was measured"),
    "plan": (plan, "find the fastest run along some points that keeps a load aboard"),
    "ride": (ride, "test whether a load stays on a recorded motion, a pulse or a sea"),
}


class _StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a second one that differs. By default argparse keeps the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        if vars(options).setdefault("given", {}).setdefault(self.dest, value) != value:
            parser.error(
                f"{flag} is given twice with different values; give it once, and run again for the other"
            )
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _StoreOnce)
        # argparse takes -1e-3 and -,time,x for options. Ours all start with a letter or a second dash.
        self._negative_number_matcher = re.compile(r"-[^-a-zA-Z]")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message} (see --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="bulletmovers", description="Scripted motion made physical in PyBullet.")
    parser.add_argument("--version", action="version", version=version("bulletmovers"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    options = parser.parse_args(arguments)
    try:
        return int(_COMMANDS[options.command][0].run(options))
    except (BulletMoversError, ValueError, OSError) as error:
        print("bulletmovers:", one_line(error, arguments or sys.argv[1:]), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # Python would exit with 1, which says that a load fails
        traceback.print_exc()
        return BAD_INPUT
