"""The home folder, and the secret key that is generated in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


def home_folder() -> Path:
    in_checkout = (PROJECT / "manage.py").exists()
    default = (PROJECT if in_checkout else Path.home()) / ".headrace"
    home = Path(os.environ.get("HEADRACE_HOME") or default).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    path = home / "secret_key"
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(64))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def private_file(path: Path) -> Path:
    """Create the file, if it is missing, so that only its owner can read it."""
    # An existing file is not opened: closing it would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return path
