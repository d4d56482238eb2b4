import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def random_text_kept_in(path: Path, random_bytes: int) -> str:
    """Made on first use, readable by its owner alone, and the same for processes that start together."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(random_bytes))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
