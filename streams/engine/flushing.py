"""Makes what was written outlast a power cut. Only the standard library is imported here."""

import os
from pathlib import Path


def flush(*paths: Path | str) -> None:
    """Files, or folders: a new name is durable only once its folder is."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
