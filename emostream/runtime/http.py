"""Serving an aiohttp application."""

import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from aiohttp import web

from emostream.errors import EmostreamError
from emostream.settings import Settings

log = structlog.get_logger()


@asynccontextmanager
async def serve(app: web.Application, settings: Settings, usual_port: int) -> AsyncIterator[str]:
    """Yields the address. If no port was asked for and the usual one is taken, any will do."""
    host = settings.http_host
    ports = [usual_port, 0] if settings.http_port is None else [settings.http_port]
    # An access log would hold the dashboard's token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        for port in ports:
            try:
                await web.TCPSite(runner, host, port).start()
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE or port == ports[-1]:
                    reason = f"cannot listen on {host}:{port}: {error.strerror}"
                    raise EmostreamError(reason) from None
        address = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        log.info("listening", address=address)
        yield address
    finally:
        await runner.cleanup()
