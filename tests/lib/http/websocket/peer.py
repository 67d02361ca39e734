"""python3-websockets as the other end: `peer.py client URL`, or `peer.py server SETTING`."""

import asyncio
import os
import sys
from typing import Any

import websockets.client
import websockets.server
from websockets.extensions import permessage_deflate as deflate
from websockets.typing import Subprotocol

# Those of a browser come first.
SETTINGS: list[dict[str, Any]] = [
    {},
    {"server_no_context_takeover": True, "client_no_context_takeover": True},
    {"server_max_window_bits": 9, "client_max_window_bits": 9},
    {"server_max_window_bits": 15, "client_max_window_bits": 15},
    {"server_max_window_bits": 10, "client_no_context_takeover": True},
]
COMMON: dict[str, Any] = {"compression": None, "max_size": None}


async def converse(url: str, extensions: list[Any]) -> None:
    async with websockets.client.connect(
        url, extensions=extensions, subprotocols=[Subprotocol("echo")], **COMMON
    ) as ws:
        assert ws.subprotocol == "echo" and len(ws.extensions) == len(extensions)
        messages: list[Any] = ["", "é€😀" * 9000, b"", os.urandom(700) * 300, os.urandom(70000)]
        for message in 2 * messages:
            await ws.send(message)
            assert await ws.recv() == message
        await ws.send(["in ", "", "three"])
        assert await ws.recv() == "in three"
        await (await ws.ping(b"there?"))
        await ws.close(4321, "enough")
        assert ws.close_code == 4321


async def be_client(url: str) -> None:
    await converse(url, [])
    for settings in SETTINGS:
        await converse(url, [deflate.ClientPerMessageDeflateFactory(**settings)])


async def be_server(setting: int) -> None:
    closed: asyncio.Future[Any] = asyncio.Future()

    async def echo(ws: Any) -> None:
        await (await ws.ping())
        async for message in ws:
            half = len(message) // 2
            await ws.send([message[:half], message[half:]])
        closed.set_result((ws.close_code, len(ws.extensions)))

    extensions = [deflate.ServerPerMessageDeflateFactory(**s) for s in SETTINGS[setting:][:1]]
    async with websockets.server.serve(
        echo, "127.0.0.1", 0, extensions=extensions, subprotocols=[Subprotocol("echo")], **COMMON
    ) as server:
        os.write(1, b"ws://127.0.0.1:%d/" % list(server.sockets)[0].getsockname()[1])
        assert await closed == (1000, len(extensions))


asyncio.run(be_client(sys.argv[2]) if sys.argv[1] == "client" else be_server(int(sys.argv[2])))
