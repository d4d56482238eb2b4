"""Command streams."""

from datetime import date

import pytest

from streams.definitions.models import Stream
from streams.runs import command_output
from tests.support import add_stream, load, log_of, python, run_to_end, shell, succeeds

PASSWORD = "p@ss w/rd&1"


def output_of(run):
    return "\n".join(run.events.filter(kind="output").values_list("message", flat=True))


def test_arguments_reach_the_program_as_text_with_no_shell(solution):
    command = {"command": ["echo", "$HOME; *", "{date}", "{other}"]}
    assert output_of(succeeds(add_stream(solution, "Echo", command), date(2026, 3, 1))) == "$HOME; * 2026-03-01 {other}"


def test_a_command_works_in_the_solutions_folder_and_sees_no_secrets(solution, monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_KEY", "hidden")
    monkeypatch.setenv("CRM_PASSWORD", "hidden")
    output = output_of(succeeds(add_stream(solution, "Env", shell("pwd; env"))))
    assert output.startswith(str(solution.folder))
    assert "hidden" not in output
    assert "HEADRACE_DATE=" in output


def test_v8_a_chosen_secret_reaches_the_command_but_not_the_log(solution):
    code = "import os, sys, urllib.parse as u; s = os.environ['PW']; print(len(s), s, u.quote(s, safe='')); sys.exit(1)"
    load(
        connections=[{"name": "crm", "url": "postgresql://me@db/crm", "secrets": {"password": PASSWORD}}],
        streams=[{"name": "Dump", **python(code, secrets={"PW": {"connection": "crm"}})}],
    )
    run = run_to_end(Stream.objects.get())
    assert output_of(run) == f"{len(PASSWORD)} [secret] [secret]"
    assert PASSWORD not in log_of(run) + run.detail


@pytest.mark.parametrize(
    ("definition", "detail"),
    [
        ({"command": ["no-such-program"]}, "no-such-program could not be started: No such file or directory."),
        (shell("exit 2"), "sh exited with status 2, and printed nothing."),
        (shell("echo going >&2; kill -9 $$"), "sh was killed by signal 9: going"),
        (shell(r"printf 'a\0b\377'; exit 1"), "sh exited with status 1: a\ufffdb\ufffd"),
        (shell("true", secrets={"PW": {"connection": "crm"}}), 'The solution has no connection named "crm".'),
    ],
)
def test_a_failure_is_told_in_an_operators_words(solution, definition, detail):
    assert run_to_end(add_stream(solution, "Failing", definition)).current_steps()[0].detail.startswith(detail)


@pytest.mark.parametrize("separator", ["\\n", " "], ids=["lines", "one line"])
def test_a_flood_of_output_keeps_its_head_and_tail_and_says_what_was_cut(solution, separator):
    code = f"print('first', *['x' * 99] * 300_000, 'last', sep='{separator}')"
    output = output_of(succeeds(add_stream(solution, "Flood", python(code))))
    assert output.startswith("first")
    assert output.endswith("last")
    assert "bytes of output were cut here" in output
    assert len(output) < 2 * (command_output.HEAD_BYTES + command_output.TAIL_BYTES)
