"""A NATS server with JetStream, and a blocking client made of nats-py."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import nats
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig

from local_server import LocalServer

T = TypeVar("T")


async def batches(js: JetStreamContext, stream: str, count: int) -> AsyncIterator[list[Msg]]:
    """A stream's first messages, by the quickest way that nats-py has."""
    settings = ConsumerConfig(ack_policy=AckPolicy.NONE)
    reader = await js.pull_subscribe(">", stream=stream, config=settings)
    while count > 0:
        batch = await reader.fetch(min(count, 2000), 30)
        count -= len(batch)
        yield batch


class JetStream(LocalServer):
    """`settings` is added to the server's configuration, and `client` to the client's options."""

    def __init__(self, folder: Path, settings: str = "", **client: Any) -> None:
        super().__init__("nats-server", folder)
        self._client = client
        self.config.write_text(
            f'listen: 127.0.0.1:{self.port}\njetstream {{store_dir: "{self.folder}"}}\n{settings}'
        )
        self.address = f"nats://localhost:{self.port}"
        self.start()

    def __enter__(self) -> "JetStream":
        return self

    def call(self, work: Callable[[JetStreamContext], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with await nats.connect(self.address, **self._client) as client:
                return await work(client.jetstream(timeout=30))

        return asyncio.run(connected())

    def add_stream(self, name: str, *subjects: str, **settings: Any) -> str:
        """Returns the URL of its first subject, which is its name unless any are given."""
        self.call(lambda js: js.add_stream(name=name, subjects=[*subjects] or [name], **settings))
        return f"{self.address}/{subjects[0] if subjects else name}"

    def publish(self, subject: str, payloads: Iterable[bytes]) -> None:
        async def work(js: JetStreamContext) -> None:
            await asyncio.gather(*[await js.publish_async(subject, it) for it in payloads])

        self.call(work)

    def count(self, stream: str) -> int:
        return self.call(lambda js: js.stream_info(stream)).state.messages

    def messages(self, stream: str, first: int | None = None) -> list[Msg]:
        async def work(js: JetStreamContext) -> list[Msg]:
            count = first or (await js.stream_info(stream)).state.messages
            return [message async for batch in batches(js, stream, count) for message in batch]

        return self.call(work)
