import subprocess
import sys

from numba.core.dispatcher import Dispatcher

from clenvs.core.jit import kernel

PROGRAM = """
import clenvs.domains
clenvs.domains.__path__.append(".")
from clenvs.domains.outer import outer
print(outer(), sum(outer.stats.cache_hits.values()))
"""
OUTER = """
from clenvs.core.jit import kernel
from clenvs.domains.inner import ANSWER

@kernel
def outer():
    return ANSWER
"""


def test_the_cache_notices_an_edit_to_another_file(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    (tmp_path / "outer.py").write_text(OUTER)

    def run(answer):
        (tmp_path / "inner.py").write_text(f"ANSWER = {answer}")
        command = [sys.executable, "-B", "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return done.stdout.split(), "compiling" in done.stderr

    assert run(1) == (["1", "0"], True)
    assert run(1) == (["1", "1"], False)
    assert run(2) == (["2", "0"], True)


def test_without_a_cache_folder_it_compiles_anyway(monkeypatch):
    def refuse(self):
        raise RuntimeError("cannot cache function: no locator available")

    monkeypatch.setattr(Dispatcher, "enable_caching", refuse)
    assert kernel(lambda x: x + 1)(1) == 2
