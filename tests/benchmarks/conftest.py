import pytest

from tests.benchmarks.harness import SEED
from tests.streams.engine.support import Engine, chain

figures = []


@pytest.fixture
def engine(tmp_path):
    engine = Engine(tmp_path)
    engine.write("warm.csv", "a\n1\n")
    engine.run(chain("warm.csv", target="warm.parquet"))
    return engine


@pytest.fixture
def report():
    """report("Import 1,000 streams", 3.2, "s", at_most=5)"""

    def add(what, value, unit, *, at_most=None, at_least=None):
        target = verdict = ""
        if at_most is not None:
            target, verdict = f"at most {at_most:g}", "met" if value <= at_most else "MISSED"
        if at_least is not None:
            target, verdict = f"at least {at_least:g}", "met" if value >= at_least else "MISSED"
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        figures.append(f"{what:<88} {shown:>9} {unit:<9} {target:<14} {verdict}".rstrip())

    return add


def pytest_terminal_summary(terminalreporter):
    if figures:
        terminalreporter.section(f"figures (BENCH_SEED={SEED})")
        terminalreporter.write_line("\n".join(figures))
