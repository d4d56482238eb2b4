"""Makes an S3 client that knows only what the connection gives: no AWS variable, profile or instance role."""

import os
from functools import cache
from threading import Lock
from typing import Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.session import Session

from streams.engine.connections import S3Options
from streams.engine.contract import Connection

ATTEMPTS = 3
CALLS_AT_ONCE = 8

_session_in_use = Lock()  # Clients may be shared between threads, but a session may not.


def s3_client(connection: Connection, options: S3Options) -> Any:
    config = Config(
        # Without keys botocore would look for the machine's own.
        signature_version="s3v4" if connection.secrets else UNSIGNED,
        ignore_configured_endpoint_urls=True,
        proxies=dict.fromkeys(("http", "https"), options.proxy) if options.proxy else {},
        connect_timeout=options.timeout_seconds,
        read_timeout=options.timeout_seconds,
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
        max_pool_connections=2 * CALLS_AT_ONCE,
        # Many services refuse the newer checksums. Parts carry a Content-MD5 instead.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    with _session_in_use:
        return _session().create_client(
            "s3",
            region_name=options.region,
            endpoint_url=options.endpoint,
            verify=options.ca_file or True,
            aws_access_key_id=connection.secrets.get("access_key_id"),
            aws_secret_access_key=connection.secrets.get("secret_access_key"),
            aws_session_token=connection.secrets.get("session_token"),
            config=config,
        )


@cache
def _session() -> Any:
    """Kept, because loading its description of S3 takes longer than most steps' calls."""
    defaults = {name: (None, None, default, cast) for name, (*_, default, cast) in Session.SESSION_VARIABLES.items()}
    no_file = (None, None, os.devnull, None)
    return Session(session_vars={**defaults, "config_file": no_file, "credentials_file": no_file})
