"""Follows a page of the docs as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

END_OF_BLOCK = "-- end of block --"


def follow(page, folder, **variables):
    """Run its `sh` blocks in one shell. Each must print the `text` block that follows it. Counts those."""
    blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)
    script = "".join(f"{commands}echo '{END_OF_BLOCK}'\n" for commands, _ in blocks)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"PATH": path, **variables}
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.stderr == ""
    for (_, promised), printed in zip(blocks, done.stdout.split(END_OF_BLOCK)[:-1], strict=True):
        assert set(promised.splitlines()) <= set(printed.splitlines()), printed
    return sum(bool(promised) for _, promised in blocks)
