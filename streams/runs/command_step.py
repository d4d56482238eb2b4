"""Runs a command stream."""

import os

from streams.definitions.connections import secret_of
from streams.definitions.stream_types import COMMAND
from streams.engine.contract import StepFailure
from streams.runs.command_output import CommandOutput
from streams.runs.kinds import StepKind, step_kinds
from streams.runs.processes import tree
from streams.runs.turn import Turn

# Only these are passed on: any other variable could be a secret that a connection names.
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


def perform(turn: Turn) -> None:
    day, run_id = turn.business_date.isoformat(), str(turn.run.pk)
    command = turn.stream.definition["command"]
    arguments = [argument.replace("{date}", day).replace("{run}", run_id) for argument in command]
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= {**_secrets(turn), "HEADRACE_DATE": day, "HEADRACE_RUN": run_id, tree.MARKER: turn.ownership.token}
    folder = turn.ownership.folder
    output = CommandOutput(turn)
    try:
        status = turn.ownership.warden.run(arguments, folder, environment, tick=turn.tick, hear=output.hear)
    finally:
        output.close()
    if isinstance(status, OSError):
        raise StepFailure(f"{arguments[0]} could not be started: {status.strerror}.")
    if status:
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        last_words = output.last_words()
        raise StepFailure(f"{arguments[0]} {ending}" + (f": {last_words}" if last_words else ", and printed nothing."))


def _secrets(turn: Turn) -> dict[str, str]:
    chosen = {
        variable: secret_of(turn.run.solution_id, reference["connection"], reference.get("secret", "password"))
        for variable, reference in turn.stream.definition.get("secrets", {}).items()
    }
    turn.secrets += chosen.values()
    return chosen


step_kinds[COMMAND] = StepKind(perform)
