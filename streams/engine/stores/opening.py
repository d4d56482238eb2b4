"""Finds the store that a file source or target means."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from streams.engine.contract import Context, StepFailure
from streams.engine.stores.base import Store


def open_store(context: Context, connection: str | None) -> Store:
    from streams.engine.stores.local import LocalStore

    if connection is None:
        return LocalStore(context.folder, context)
    url = urlsplit(context.connection(connection).url)
    if url.scheme == "file":
        return LocalStore(Path(unquote(url.path)), context)
    raise StepFailure(f'The connection "{connection}" holds no files. Choose a folder, S3 or SFTP connection.')
