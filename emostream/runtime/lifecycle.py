"""Running until told to stop, or until something fails."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from typing import Any, NoReturn

import structlog
import uvloop

from emostream.errors import EmostreamError

log = structlog.get_logger()
GRACE_SECONDS = 4.5


def run_service(service: Coroutine[Any, Any, object]) -> NoReturn:
    """SIGTERM and SIGINT cancel `service`, which then has `GRACE_SECONDS` to tidy up."""
    uvloop.run(_supervise(service))
    raise AssertionError("unreachable")


async def _supervise(service: Coroutine[Any, Any, object]) -> None:
    task = asyncio.create_task(service)

    def stop() -> None:
        if not task.cancelling():
            log.info("stopping")
            threading.Timer(GRACE_SECONDS, _exit, [0]).start()
            task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    try:
        await task
    except asyncio.CancelledError:
        pass
    except EmostreamError as error:
        print(f"error: {error}", file=sys.stderr)
        _exit(1)
    except Exception as error:
        log.error("stopped by an unexpected error", exc_info=error)
        _exit(1)
    _exit(0)


def _exit(code: int) -> NoReturn:
    # A normal exit would wait for threads that are in the middle of inference or training.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


async def run_together(*parts: Coroutine[Any, Any, Any]) -> None:
    """Until the first ends. Its error, if any, is raised as it is, and the rest are cancelled."""
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
