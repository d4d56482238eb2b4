"""Finds the store that a file source or target means."""

import os
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

from streams.engine import extras
from streams.engine.connections import FOLDER, S3, SFTP, FolderOptions, kind_of, options_of
from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.stores.base import Store
from streams.engine.stores.remote import RemoteStore


def open_store(context: Context, connection: str | None) -> Store:
    from streams.engine.stores.local import LocalStore

    if connection is None:
        return LocalStore(context.folder, context)
    chosen = context.connection(connection)
    if kind_of(chosen.url) is FOLDER:
        return LocalStore(_folder(chosen), context)
    return _remote(chosen, context)


def location(context: Context, connection: str | None) -> str:
    """Where a store is, in words that change when it may be another one."""
    if connection is None:
        return ""
    chosen = context.connection(connection)
    return " at ".join(filter(None, [chosen.url.rstrip("/"), chosen.options.get("endpoint")]))


def probe(connection: Connection, context: Context) -> str:
    if kind_of(connection.url) is FOLDER:
        folder = _folder(connection)
        return f'The folder "{folder}" can be read{" and written" if os.access(folder, os.W_OK) else " only"}.'
    with closing(_remote(connection, context)) as store:
        return store.describe()


def _folder(connection: Connection) -> Path:
    options_of(connection, FolderOptions)
    folder = Path(unquote(urlsplit(connection.url).path))
    # It is never created: a share that is not mounted must not pass for an empty one.
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)):
        raise StepFailure(
            f'Connection "{connection.name}": "{folder}" is not a folder that can be read on this machine. '
            "Create or mount it, or mend the URL."
        )
    return folder


def _remote(connection: Connection, context: Context) -> RemoteStore:
    kind = kind_of(connection.url)
    if kind is S3:
        extras.load("botocore", "s3")
        from streams.engine.stores.s3 import S3Store

        return S3Store(connection, context)
    if kind is SFTP:
        extras.load("paramiko", "sftp")
        from streams.engine.stores.sftp import SftpStore

        return SftpStore(connection, context)
    raise StepFailure(f'The connection "{connection.name}" holds no files. Choose a folder, S3 or SFTP connection.')
