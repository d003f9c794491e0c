import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher

import clenvs
from clenvs.core.kernels.jit import floats, kernel

PROGRAM = """
from clenvs.domains.outer import outer
print(outer(), sum(outer.stats.cache_hits.values()))
"""
OUTER = """
import importlib
import numpy as np
from clenvs.core.kernels.jit import kernel

ANSWER = importlib.import_module("clenvs.agents.inner").ANSWER
TABLE = np.load("clenvs/domains/table.npz")["table"]

@kernel
def outer():
    return ANSWER + TABLE[0]
"""


def test_the_cache_notices_any_source_or_table_and_keeps_nothing_stale(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    package = tmp_path / "clenvs"
    shutil.copytree(Path(clenvs.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "domains/outer.py").write_text(OUTER)

    def run():
        command = [sys.executable, "-B", "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return done.stdout.split(), "compiling" in done.stderr

    (package / "agents/inner.py").write_text("ANSWER = 1")
    np.savez(package / "domains/table.npz", table=[10])
    assert run() == (["11", "0"], True)
    assert run() == (["11", "1"], False)
    (package / "agents/inner.py").write_text("ANSWER = 2")
    assert run() == (["12", "0"], True)
    np.savez(package / "domains/table.npz", table=[20])
    assert run() == (["22", "0"], True)
    assert sorted(path.suffix for path in package.rglob("outer*.nb*")) == [".nbc", ".nbi"]


def test_without_a_cache_folder_it_compiles_anyway(monkeypatch):
    def refuse(self):
        raise RuntimeError("cannot cache function: no locator available")

    monkeypatch.setattr(Dispatcher, "enable_caching", refuse)
    assert kernel(lambda x: x + 1)(1) == 2


def test_a_record_reads_as_floats_compiled_or_not():
    def third(record):
        return floats(record)[2]

    record = np.array([(1, [2, 3])], [("one", np.float32), ("two", np.float32, 2)])[0]
    assert third(record) == kernel(third)(record) == 3
