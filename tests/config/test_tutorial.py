from tests.installation import PROJECT
from tests.pages import follow


def test_the_tutorial_prints_what_it_says(tmp_path):
    assert follow(PROJECT / "docs/tutorial.md", tmp_path) == 4
