import os
import re
import subprocess
import sys
from pathlib import Path

from tests.installation import PROJECT

END_OF_BLOCK = "-- end of block --"


def test_the_tutorial_prints_what_it_says(tmp_path):
    text = (PROJECT / "docs/tutorial.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)
    script = "".join(f"{commands}echo '{END_OF_BLOCK}'\n" for commands, _ in blocks)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env={"PATH": path}, capture_output=True, text=True)
    assert done.stderr == ""
    assert sum(bool(promised) for _, promised in blocks) == 4
    for (_, promised), printed in zip(blocks, done.stdout.split(END_OF_BLOCK), strict=False):
        assert set(promised.splitlines()) <= set(printed.splitlines()), printed
