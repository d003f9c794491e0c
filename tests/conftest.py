import gc
import multiprocessing
import os

import pytest
from hypothesis import settings

# Test workers already fill the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Settles the platform's default, which importing TorchRL would change for every other test.
multiprocessing.get_start_method()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")


def pytest_terminal_summary(terminalreporter):
    """Prints what a test that passed has recorded as its ``summary``."""
    for report in terminalreporter.getreports("passed"):
        if summary := dict(report.user_properties).get("summary"):
            terminalreporter.write_line(f"\n{summary}\n")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Returns its exit status, output and errors."""
    from clenvs.cli.main import main

    def run(*argv):
        status = main([str(part) for part in argv])
        return status, *capsys.readouterr()

    return run


def pytest_collection_finish():
    """Spares the garbage collector the millions of objects that the imports have made."""
    gc.freeze()
    gc.set_threshold(20_000)
