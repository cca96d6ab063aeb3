"""A stand-in for your program: an HTTP/0.9 server and client on aioquic."""

import argparse
import asyncio
import json
import os
import signal
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from aioquic.asyncio import connect, serve
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.logger import QuicLogger

# Some servers allow no more than this at first.
STREAMS_AT_ONCE = 100


async def run_server(options, configuration):
    answering = set()

    async def answer(reader, writer):
        # The request is "GET /name", and the response is the bare file.
        path = (await reader.read()).decode().removeprefix("GET ").strip()
        writer.write((options.serve / PurePosixPath(path).name).read_bytes())
        writer.close()

    def on_stream(reader, writer):
        answering.add(task := asyncio.create_task(answer(reader, writer)))
        task.add_done_callback(answering.discard)

    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    configuration.load_cert_chain(options.certificate, options.key)
    await serve(
        "::", 443, configuration=configuration, retry=options.retry, stream_handler=on_stream
    )
    await stopped.wait()


async def run_client(options, configuration):
    urls = [urlsplit(url) for url in options.urls]
    turns = asyncio.Semaphore(STREAMS_AT_ONCE)

    async def fetch(connection, path):
        name = PurePosixPath(path).name
        target = options.downloads / name if options.downloads else Path(os.devnull)
        async with turns:
            reader, writer = await connection.create_stream()
            writer.write(f"GET {path}\r\n".encode())
            writer.close()
            with target.open("wb") as file:
                while data := await reader.read(1 << 16):
                    file.write(data)

    configuration.load_verify_locations(str(options.ca))
    async with connect(urls[0].hostname, urls[0].port, configuration=configuration) as connection:
        await asyncio.gather(*(fetch(connection, url.path) for url in urls))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("serve", "certificate", "key", "ca", "downloads", "keylog", "qlog-dir"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--retry", action="store_true")
    parser.add_argument("urls", nargs="*")
    options = parser.parse_args()

    configuration = QuicConfiguration(is_client=not options.serve, alpn_protocols=["hq-interop"])
    with ExitStack() as files:
        if options.keylog:
            configuration.secrets_log_file = files.enter_context(options.keylog.open("w"))
        if options.qlog_dir:
            configuration.quic_logger = QuicLogger()
        asyncio.run((run_server if options.serve else run_client)(options, configuration))
    if options.qlog_dir:
        qlog = json.dumps(configuration.quic_logger.to_dict())
        (options.qlog_dir / "connections.qlog").write_text(qlog)


if __name__ == "__main__":
    main()
