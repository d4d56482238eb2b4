"""The commands, as a shell would use them."""

import json
import re
import signal
import stat

import psutil

from tests.installation import Installation
from tests.support import document, rows, shell, wait_for, write

NIGHTLY = {
    "streams": [{"name": "First", **shell("echo {date} >> trace")}, {"name": "Second", **shell("cat needed")}],
    "groups": [{"name": "Nightly", "streams": ["First", "Second"]}],
}


def test_run_fails_with_exit_status_1_and_restart_goes_on_for_the_same_date(installation):
    installation.load(**NIGHTLY)
    failed = installation.command("run", "Billing", "Nightly", "--date", "2026-03-01", check=False)
    assert failed.returncode == 1
    assert '"Second" failed. sh exited with status 1: cat: needed: No such file' in failed.stdout
    write(installation, "needed", "printed by the command")
    run = json.loads(installation.command("run", "Billing", "Nightly", "--restart", "--json").stdout)
    assert (run["status"], run["attempt"], run["business_date"]) == ("succeeded", 2, "2026-03-01")
    assert (installation.folder / "trace").read_text() == "2026-03-01\n"


def test_ctrl_c_stops_a_run_and_a_killed_one_can_be_restarted(installation):
    installation.load(streams=[{"name": "Slow", **shell("touch begun; [ -e quick ] || sleep 600")}])
    for arguments, number in [((), signal.SIGINT), (("--restart",), signal.SIGKILL)]:
        (installation.folder / "begun").unlink(missing_ok=True)
        process = installation.spawn("run", "Billing", "Slow", *arguments)
        wait_for((installation.folder / "begun").exists)
        process.send_signal(number)
        process.wait(30)
    write(installation, "quick", "")
    assert installation.run("Slow", "--restart")["attempt"] == 3
    assert installation.sql("select status from runs_step order by id") == [("stopped",), ("failed",), ("succeeded",)]


def test_mistakes_are_named_with_no_traceback(installation, tmp_path):
    installation.load(**NIGHTLY)
    faulty = write(tmp_path, "faulty.json", json.dumps(document(streams=[{"name": "A", "command": "ls", "pol": 1}])))
    for arguments, causes in [
        (["run", "Billing", "Nigthly"], ['no stream or group named "Nigthly"', '"Nightly"']),
        (["run", "Billing", "Nightly", "--restart"], ["no failed or stopped run"]),
        (["export_streams", "Other"], ['no solution named "Other"']),
        (["import_streams", faulty], ["streams[0].command: A command is a list", "streams[0].pol: Unknown key"]),
    ]:
        done = installation.command(*arguments, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert all(cause in done.stderr for cause in causes), done.stderr


def test_an_export_is_the_document_and_nothing_else(installation):
    installation.load(**NIGHTLY)
    assert json.loads(installation.command("export_streams", "Billing").stdout) == document(**NIGHTLY)
    one = json.loads(installation.command("export_streams", "Billing", "--stream", "First").stdout)
    assert one == document(streams=NIGHTLY["streams"][:1])


def test_serve_sets_up_an_empty_home_and_its_demo_produces_invoice_lines(tmp_path):
    with Installation(tmp_path) as headrace:
        if not headrace.database_url:
            (tmp_path / "headrace.sqlite3").unlink()
            assert "Run the `migrate` command first" in headrace.command("run", "A", "B", check=False).stderr
        service = headrace.serve("--demo")
        assert re.search(rf"{headrace.url}/.*\n.*admin, with the password \S{{20}}\n", service.log.read_text())
        assert stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600
        assert "body" in headrace.get("/static/admin/css/base.css")
        run = headrace.run("Nightly billing", solution="Demo billing")
        assert (run["status"], run["steps"][0]["counts"]) == (
            "succeeded",
            {"read": 1201, "rejected": 4, "written": 1196},
        )
        assert len(rows(tmp_path, "files/demo-billing/invoices/lines.csv")) >= 120
        family = psutil.Process(service.pid).children(recursive=True)
        service.send_signal(signal.SIGINT)
        assert (service.wait(30), psutil.wait_procs(family, timeout=0)[1]) == (0, [])
        assert "password" not in headrace.serve("--demo").log.read_text()
        assert headrace.sql("select count(*) from definitions_solution") == [(1,)]
