"""Reaching a cluster: addresses, TLS and SASL, and what its errors mean."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import errors

from emostream.errors import EmostreamError
from emostream.kafka.diagnosis import diagnose
from emostream.kafka.oauth import token_failure, token_source
from emostream.settings import Settings

# Azure Event Hubs asks for more than 20 s, and drops a connection in silence after 4 idle minutes.
REQUEST_TIMEOUT_MS = 25_000
_IDLE_MS = 180_000


def client_options(settings: Settings) -> dict[str, Any]:
    """For any aiokafka client. Credentials imply TLS unless it is switched off by name."""
    secured = settings.sasl_mechanism or settings.tls_ca_file or settings.tls_cert_file
    use_tls = bool(secured) if settings.tls is None else settings.tls
    options: dict[str, Any] = {
        "bootstrap_servers": brokers(settings),
        "client_id": "emostream",
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "connections_max_idle_ms": _IDLE_MS,
        "security_protocol": "SSL" if use_tls else "PLAINTEXT",
        "ssl_context": _tls_context(settings) if use_tls else None,
    }
    if settings.sasl_mechanism is None:
        if settings.sasl_username:
            raise EmostreamError("EMOSTREAM_SASL_USERNAME needs EMOSTREAM_SASL_MECHANISM")
        return options
    options["security_protocol"] = f"SASL_{options['security_protocol']}"
    options["sasl_mechanism"] = settings.sasl_mechanism
    if settings.sasl_mechanism == "OAUTHBEARER":
        return options | {"sasl_oauth_token_provider": token_source(settings)}
    password = settings.secret("sasl_password")
    if not (settings.sasl_username and password):
        raise EmostreamError("SASL needs EMOSTREAM_SASL_USERNAME and EMOSTREAM_SASL_PASSWORD")
    return options | {
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": password,
    }


def brokers(settings: Settings) -> list[str]:
    addresses = [part.strip().rpartition("://")[2] for part in settings.broker.split(",")]
    for address in addresses:
        _, colon, port = address.rpartition("]")[2].partition(":")
        if "@" in address or not address or (colon and not (port.isdigit() and int(port) < 65536)):
            raise EmostreamError("EMOSTREAM_BROKER must be a comma-separated list of host:port")
    return addresses


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
        if settings.tls_cert_file:
            password = settings.secret("tls_key_password") or ""  # None would prompt for one.
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password)
    except ssl.SSLError as error:
        raise EmostreamError(f"cannot load the TLS files (PEM is expected): {error}") from None
    return context


@asynccontextmanager
async def started(client: Any, settings: Settings) -> AsyncIterator[Any]:
    """Starts an aiokafka client and closes it again. Kafka's errors leave as one plain line."""
    try:
        try:
            await client.start()
        except errors.KafkaConnectionError:
            raise EmostreamError(await diagnose(client_options(settings))) from None
        yield client
    except errors.KafkaError as error:
        raise explain(error, settings) from error
    finally:
        await (client.stop() if hasattr(client, "stop") else client.close())


def explain(error: errors.KafkaError, settings: Settings) -> EmostreamError:
    if isinstance(error, errors.TopicAuthorizationFailedError):
        return EmostreamError(f"not authorized for the topic {', '.join(map(str, error.args))}")
    if isinstance(error, errors.GroupAuthorizationFailedError):
        return EmostreamError(f"not authorized for the consumer group {settings.group_id}")
    return EmostreamError(token_failure(settings) or f"Kafka at {settings.broker} failed: {error}")


def is_retriable(error: BaseException) -> bool:
    """Whether the same request may succeed later, with no change by the user.

    True for a broker that is away or electing a leader. False for a refused login or right.
    """
    waits = (TimeoutError, ConnectionError, errors.KafkaTimeoutError, errors.KafkaConnectionError)
    return isinstance(error, waits) or getattr(error, "retriable", False)
