"""Why a broker cannot be reached. aiokafka says only that it could not be."""

import asyncio
import ssl
from typing import Any

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn

_SECONDS = 4
_CLIENT_ONLY = ("bootstrap_servers", "connections_max_idle_ms")


async def diagnose(options: dict[str, Any]) -> str:
    """Tries the first broker a layer at a time: TCP, TLS, the token, and Kafka's own greeting."""
    host, port, _ = collect_hosts(options["bootstrap_servers"], randomize=False)[0]
    broker = f"Kafka at {host}:{port}"
    try:
        connecting = asyncio.open_connection(host, port, ssl=options["ssl_context"])
        _, writer = await asyncio.wait_for(connecting, _SECONDS)
        writer.close()
    except ssl.SSLCertVerificationError as error:
        reason = error.verify_message
        return f"{broker} has an untrusted certificate ({reason}); see EMOSTREAM_TLS_CA_FILE"
    except (ssl.SSLError, ConnectionResetError):
        return f"the TLS handshake with {broker} failed; does that listener use TLS?"
    except (OSError, TimeoutError) as error:
        return f"nothing answers as {broker} ({str(error) or 'timed out'}); see EMOSTREAM_BROKER"
    if provider := options.get("sasl_oauth_token_provider"):
        try:
            await provider.token()
        except ConnectionError as error:
            return str(error)
    direct = {name: value for name, value in options.items() if name not in _CLIENT_ONLY}
    try:
        (await asyncio.wait_for(create_conn(host, port, **direct), _SECONDS)).close()
    except (errors.KafkaError, OSError, TimeoutError) as error:
        if "sasl" in type(error).__name__.lower():
            return f"{broker} refused the login ({type(error).__name__}); check the SASL settings"
    return (
        f"{broker} hung up on {options['security_protocol']}; "
        "it may need TLS, a client certificate or other SASL settings"
    )
