"""The pages in docs/examples print what they say."""

import io
import re

import pytest
from python_calamine import CalamineWorkbook

from tests.installation import PROJECT
from tests.pages import follow
from tests.servers.smtp import MailServer

EXAMPLES = PROJECT / "docs/examples"


@pytest.mark.parametrize(("name", "results"), [("rating", 5), ("payments", 2)])
def test_an_example_prints_what_it_says(tmp_path, name, results):
    assert follow(EXAMPLES / f"{name}.md", EXAMPLES, TMPDIR=str(tmp_path)) == results


def test_the_chargeback_mails_each_team_its_own_workbook(tmp_path):
    page = EXAMPLES / "chargeback.md"
    with MailServer() as smtp:
        assert follow(page, EXAMPLES, TMPDIR=str(tmp_path), EMAIL_URL=smtp.url) == 1
    sent = []
    for mail in smtp.mails:
        [(name, content)] = mail.attachments.items()
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
        assert {row[header.index("owner")] for row in rows} == set(mail.to)
        sent.append((*mail.to, mail.subject, name, str(len(rows))))
    assert sorted(sent) == re.findall(r"^\| (\S+@\S+) \| (.+) \| (.+) \| (\d+) \|$", page.read_text(), re.MULTILINE)
