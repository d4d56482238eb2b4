"""The web server's process."""

import socket
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.core.management import CommandError

THREADS = 8


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a port in use is found at once and early requests can wait."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from None


def task(listener: socket.socket) -> Callable[[], None]:
    return partial(_serve, listener)


def _serve(listener: socket.socket) -> None:
    from waitress import serve

    from config.wsgi import application

    serve(
        application,
        sockets=[listener],
        threads=THREADS,
        ident="Headrace",
        max_request_body_size=settings.MOST_UPLOAD_BYTES,
        # Django's settings decide whether a proxy's headers are believed.
        clear_untrusted_proxy_headers=False,
        asyncore_use_poll=True,
    )
