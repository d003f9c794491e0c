"""The reproductions, at a tiny size on generated images."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

from tests.images import blobs_file


@pytest.fixture
def script(monkeypatch, capsys):
    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *options, "--seeds", "1", "--device", "cpu"])
        return importlib.import_module(name).main(), capsys.readouterr()

    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts/streams")
    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)


def test_split_mnist_compares_with_the_published_and_resumes_from_its_log(script, tmp_path):
    options = [blobs_file(), "--methods", "finetune", "--scenarios", "task", "--stretch", "0.002"]
    options += ["--log", str(tmp_path / "log")]
    status, first = script("split_mnist", *options)
    assert "published 87.2" in first.out
    assert status == ("NOT within" in first.out)
    _, again = script("split_mnist", *options)
    assert (again.out, again.err) == (first.out, "")


def test_an_untrained_gpm_misses_the_published_figure(script):
    status, shown = script("permuted_gpm", blobs_file(), "--stretch", "0.001")
    assert status == 1
    assert "NOT within 1.5" in shown.out


def test_every_method_is_tuned_on_as_many_settings(script, monkeypatch):
    grids = importlib.import_module("tune_stripes").GRIDS
    assert {len(grid) for grid in grids.values()} == {8}
    monkeypatch.setitem(grids, "frozen-ridge", [{"ridge": 1}])
    _, shown = script("tune_stripes", "--methods", "frozen-ridge", "--stretch", "0.005")
    assert shown.out.startswith("frozen-ridge: {'ridge': 1}")
    assert '"split": "train"' in shown.err
