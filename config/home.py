"""The home folder, and the secret key that is generated in it."""

import os
from contextlib import suppress
from pathlib import Path

from streams.definitions.once import random_text_kept_in

PROJECT = Path(__file__).resolve().parent.parent


def home_folder() -> Path:
    in_checkout = (PROJECT / "manage.py").exists()
    default = (PROJECT if in_checkout else Path.home()) / ".headrace"
    home = Path(os.environ.get("HEADRACE_HOME") or default).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    return random_text_kept_in(home / "secret_key", 64)


def private_file(path: Path) -> Path:
    """Create the file, if it is missing, so that only its owner can read it."""
    # An existing file is not opened: closing it would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return path
