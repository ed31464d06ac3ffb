"""Puts TLS in front of a plain HTTP server: tls_front.py CERT KEY URL. Prints its port, and ends with its input."""

import asyncio
import ssl
import sys
from urllib.parse import urlsplit


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(65536):
        sink.write(data)
    sink.close()


async def main(certificate: str, key: str, url: str) -> None:
    upstream = urlsplit(url)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection(upstream.hostname, upstream.port)
        await asyncio.gather(copy(reader, requests), copy(replies, writer), return_exceptions=True)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
