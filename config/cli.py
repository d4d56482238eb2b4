"""The `headrace` command, which is also `manage.py`."""

import gc
import os
import sys


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    if sys.argv[1:2] == ["run"]:
        from streams.runs.processes.children import start_engine_early

        start_engine_early()
    # Loading Django makes many objects and no garbage. Freezing them also lets forked workers share their pages.
    gc.disable()
    import django
    from django.core.management import execute_from_command_line

    django.setup()
    gc.freeze()
    gc.enable()
    execute_from_command_line()
