"""Signs in to an SFTP server with what the connection gives: no agent, key file or known_hosts of this machine."""

import logging
import socket
from io import StringIO
from threading import Timer
from typing import Any
from urllib.parse import unquote, urlsplit

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as keys

from streams.engine.connections import SftpOptions
from streams.engine.contract import Connection

KEEPALIVE_SECONDS = 30

# Paramiko would print a traceback for each fault that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class Refused(Exception):
    """The server is not the one that was pinned, or would not let us in."""


def open_sftp(connection: Connection, options: SftpOptions) -> Any:
    url, seconds = urlsplit(connection.url), options.timeout_seconds
    link = socket.create_connection((url.hostname, url.port or 22), seconds)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = paramiko.Transport(link)
    try:
        transport.banner_timeout = transport.handshake_timeout = 2 * seconds  # `start_client` gives up first.
        transport.auth_timeout = transport.clear_to_send_timeout = seconds
        _prefer(transport, options.host_key)
        transport.start_client(timeout=seconds)
        if not transport.initial_kex_done:
            raise TimeoutError
        _check_host_key(transport.get_remote_server_key(), options.host_key)
        _sign_in(transport, unquote(url.username or ""), connection)
        transport.set_keepalive(KEEPALIVE_SECONDS)
        return _start_sftp(transport, seconds)
    except BaseException:
        transport.close()
        link.close()
        raise


def _prefer(transport: Any, pinned: str | None) -> None:
    """A server has keys of several types, and shows the first that we ask for."""
    wanted = (pinned or "").partition(" ")[0].replace("ssh-rsa", "rsa-sha2")
    security = transport.get_security_options()
    security.key_types = sorted(security.key_types, key=lambda name: not name.startswith(wanted))


def _check_host_key(key: Any, pinned: str | None) -> None:
    shown = f'"{key.get_name()} {key.get_base64()}" (fingerprint {key.fingerprint})'
    if pinned is None:
        raise Refused(
            f"no host key is pinned. The server shows {shown}. "
            'Confirm it with the server\'s owner, then put it in the option "host_key".'
        )
    if pinned != key.fingerprint and pinned.split()[:2] != [key.get_name(), key.get_base64()]:
        raise Refused(
            f"the server's host key is not the pinned one, so it may be another server. It shows {shown}. "
            'Only if its owner confirms that key, put it in the option "host_key".'
        )


def _sign_in(transport: Any, user: str, connection: Connection) -> None:
    secrets = connection.secrets
    tries = []
    if secrets.get("private_key"):
        tries.append((transport.auth_publickey, _private_key(connection)))
    if secrets.get("password"):
        tries.append((transport.auth_password, secrets["password"]))
    if not tries:
        raise Refused('it has neither of the secrets "password" and "private_key". Give one.')
    said = "it wants a further proof"
    # In turn, because some servers want both.
    for attempt, proof in tries:
        try:
            attempt(user, proof)
        except paramiko.AuthenticationException as error:
            said = str(error).rstrip(".")
        if transport.is_authenticated():
            return
    raise Refused(f'the server did not let "{user}" in ({said}). Check the user and the password or private key.')


def _private_key(connection: Connection) -> Any:
    text = connection.secrets["private_key"].strip().encode() + b"\n"
    load = keys.load_ssh_private_key if b"BEGIN OPENSSH" in text else keys.load_pem_private_key
    try:
        key = load(text, connection.secrets.get("passphrase", "").encode() or None)
        # Paramiko must be told a key's type, and misreads some forms. It reads this form of every type.
        plain = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.OpenSSH, keys.NoEncryption()).decode()
        public = key.public_key().public_bytes(keys.Encoding.OpenSSH, keys.PublicFormat.OpenSSH).decode()
        classes = {"ssh-rsa": paramiko.RSAKey, "ssh-ed2": paramiko.Ed25519Key, "ecdsa-s": paramiko.ECDSAKey}
        return classes[public[:7]].from_private_key(StringIO(plain))
    except (ValueError, TypeError, KeyError, UnsupportedAlgorithm, paramiko.SSHException):
        raise Refused(
            'the secret "private_key" cannot be read. Give a whole RSA, ECDSA or Ed25519 key in OpenSSH or PEM '
            'form, with its line breaks, and the secret "passphrase" only if it has one.'
        ) from None


def _start_sftp(transport: Any, seconds: float) -> Any:
    channel = transport.open_session(timeout=seconds)
    channel.settimeout(seconds)
    # This is the one request for whose answer Paramiko would wait without limit.
    watchdog = Timer(seconds, transport.close)
    watchdog.start()
    try:
        channel.invoke_subsystem("sftp")
    finally:
        watchdog.cancel()
    return paramiko.SFTPClient(channel)
