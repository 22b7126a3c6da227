"""A viser server that only this machine's own pages can reach, and that opens no tunnel."""

import contextlib
import http
import re
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any

import rich
import viser
from websockets.asyncio import server as websockets

_LOCAL = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")
_PATCHING = threading.Lock()


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing. Any client can ask for this, and viser would open a tunnel to a public address."""


@contextlib.contextmanager
def local_server(port: int = 0) -> Iterator[viser.ViserServer]:
    """Run a server on a port of the loopback, during a `with` block. With 0 it finds a free one.

    Raises:
        OSError: the port is taken.
    """
    socket.create_server(("127.0.0.1", port)).close()  # viser would move on to the next
    with _PATCHING, _quiet(), _guarded():
        server = _PrivateServer(host="127.0.0.1", port=port, verbose=False)
    try:
        yield server
    finally:
        with _PATCHING, _quiet():
            server.stop()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Keep a server from announcing its start and its end, on a terminal or in a notebook."""
    console = rich.get_console()
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet


@contextlib.contextmanager
def _guarded() -> Iterator[None]:
    """Have a server that starts meanwhile check each request first. viser has no option for that."""
    serve: Any = websockets.serve

    def serve_locally(*arguments: Any, process_request: Callable[..., Any], **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            if _is_local(*map(request.headers.get_all, ("Host", "Origin"))):
                return process_request(connection, request)
            return connection.respond(http.HTTPStatus.FORBIDDEN, "Only localhost may connect.\n")

        return serve(*arguments, process_request=check, **options)

    vars(websockets)["serve"] = serve_locally
    try:
        yield
    finally:
        vars(websockets)["serve"] = serve


def _is_local(hosts: list[str], origins: list[str]) -> bool:
    """Return whether a request names this machine, and comes from no page of another site."""
    return len(hosts) == 1 and bool(_LOCAL.fullmatch(hosts[0])) and origins in ([], [f"http://{hosts[0]}"])
