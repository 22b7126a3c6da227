"""The server that writes a page. Each test starts its own, and talks to that alone."""

import http.client
import time

import msgspec
import pytest
from pages import socket_to
from websockets.exceptions import InvalidStatus

from bulletmovers.replay.server import local_server


@pytest.fixture
def tunnels(monkeypatch):
    """A stand-in for viser's tunnel, which notes that it was asked for, and reaches nothing."""
    asked = []

    def stand_in(*arguments):
        asked.append(arguments)
        raise RuntimeError("no tunnel")

    monkeypatch.setattr("viser._viser.ViserTunnel", stand_in)
    return asked


def test_it_answers_only_to_this_machines_names(tunnels):
    def status(**headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.get_port(), timeout=20)
        connection.request("GET", "/", headers=headers)
        return connection.getresponse().status

    with local_server() as server:
        assert status() == status(Host="localhost:9", Origin="http://localhost:9") == 200
        for host in ("other.invalid", "localhost.other.invalid", "127.0.0.1.invalid:80"):
            assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
        for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
            with pytest.raises(InvalidStatus, match="403"):
                socket_to(f"http://127.0.0.1:{server.get_port()}", origin=origin)


def test_no_client_can_open_the_tunnel(tunnels):
    from viser._messages import ShareUrlRequest

    with (
        local_server() as server,
        socket_to(
            f"http://127.0.0.1:{server.get_port()}", origin=f"http://127.0.0.1:{server.get_port()}"
        ) as client,
    ):
        heard = []
        server._websock_server.register_handler(ShareUrlRequest, lambda *message: heard.append(message))
        client.send(msgspec.msgpack.encode({"type": "ShareUrlRequest"}))
        deadline = time.monotonic() + 20
        while not heard and time.monotonic() < deadline:
            time.sleep(0.01)
        server._thread_executor.shutdown()
        assert heard and not tunnels
