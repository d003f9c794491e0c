"""The script for a machine with a GPU, and the example on tensors."""

import importlib
from pathlib import Path

import pytest

from tests.devices import DEVICES, traffic

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("gpu")


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS / "examples")
    return importlib.import_module("tensor_ppo")


def marked(folder, name, body, top=""):
    code = f"import pytest\n{top}\n@pytest.mark.cuda\ndef test_it():\n    {body}\n"
    (folder / f"test_{name}.py").write_text(code)
    (folder / "pytest.ini").write_text("[pytest]\nmarkers = cuda\n")


def test_it_tells_a_missing_package_from_a_failure(gpu, tmp_path):
    marked(tmp_path, "good", "pass")
    marked(tmp_path, "imports", "pass", "import absent_one")
    marked(tmp_path, "skips", "pass", "pytest.importorskip('absent_two')")
    (tmp_path / "test_unmarked.py").write_text("def test_it():\n    assert False\n")
    assert gpu.run_tests(60, str(tmp_path)) == (
        [
            "CUDA tests: 1 passed, 0 failed, 0 skipped",
            "skipped for want of absent_one: test_imports",
            "skipped for want of absent_two: test_skips",
        ],
        True,
    )
    marked(tmp_path, "bad", "assert False")
    marked(tmp_path, "broken", "pass", "pytest.no_such_name")
    lines, have_passed = gpu.run_tests(60, str(tmp_path))
    assert (lines[0], have_passed) == ("CUDA tests: 1 passed, 2 failed, 0 skipped", False)


def test_tests_that_hang_are_stopped_and_not_called_passed(gpu, tmp_path):
    deaf = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
    marked(tmp_path, "hangs", "time.sleep(1000)", deaf)
    assert gpu.run_tests(2, str(tmp_path), grace=0.1)[1] is False


def test_the_benchmarks_run_small_on_the_cpu_and_make_a_table(gpu):
    rows, are_all = gpu.run_benchmarks(None, "cpu", 2048)
    lines = list(gpu.table(rows))
    assert are_all
    assert len(lines) == 2 + 5 + 3 + 2 + 1
    assert {line.count("|") for line in lines} == {6}
    assert [row.at_least for row in rows if row.at_least] == [50] * 5 + [1e7, 20]
    assert all(row.ours > 0 for row in rows)


def test_benchmarks_that_run_out_of_time_are_not_called_whole(gpu):
    assert gpu.run_benchmarks(0, "cpu", 2048) == ([], False)


@pytest.mark.parametrize("device", DEVICES)
def test_ppo_on_tensors_learns(example, device):
    result = example.main(f"--device {device} --stretch 1 --lanes 32 --steps 8".split())
    assert result.lanes == 32
    assert result.gain.mean > 1


def test_ppo_on_tensors_waits_only_between_rollouts(example, monkeypatch):
    seen = []

    def counted(function):
        def call(*arguments):
            with traffic() as counts:
                result = function(*arguments)
            seen.append(counts.places)
            return result

        return call

    monkeypatch.setattr(example, "collect", counted(example.collect))
    example.main(["--device", "cpu", "--stretch", "0.05", "--lanes", "4"])
    assert len(seen) > 2
    assert not any(seen[1:])
