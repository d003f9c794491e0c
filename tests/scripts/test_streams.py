"""The reproductions, at a tiny size on generated images."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

from clenvs.catalog import ARCHITECTURE_METHODS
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


def test_an_untrained_gpm_misses_the_published_accuracy(script):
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


def test_untrained_masks_miss_the_published_accuracies(script):
    status, shown = script("permuted_masks", blobs_file(), "--rows", "wsn", "--stretch", "0.001")
    assert status == 1
    assert "published 96.4" in shown.out


def test_the_comparison_has_a_table_and_a_plot_and_resumes_from_its_log(script, tmp_path):
    options = [blobs_file(), "--stream", "split", "--methods", "packnet", "progressive"]
    options += ["--log", str(tmp_path / "log")]
    _, first = script("architectures", *options, "--plot", str(tmp_path / "capacity.png"))
    (packnet,) = (row.split(" | ") for row in first.out.splitlines() if "packnet" in row)
    assert packnet[1:6] == ["allocation", "fixed", "yes", "yes", "yes"]
    assert packnet[8] == "0.0", "its forgetting"
    assert (tmp_path / "capacity.png").exists()
    _, again = script("architectures", *options)
    assert (again.out, again.err) == (first.out, "")


def test_hat_is_run_against_adahat(script):
    _, shown = script("hat_capacity", blobs_file(), "--tasks", "7", "--stretch", "0.1")
    lines = shown.out.splitlines()
    assert [line.split(":")[0] for line in lines] == ["hat", "adahat", "adahat-authors"]
    assert all("full from task" in line for line in lines)


@pytest.mark.usefixtures("script")
def test_the_docs_yes_or_no_columns_are_the_methods_behaviour():
    page = (Path(__file__).parents[2] / "docs/architecture-methods.md").read_text()
    rows = [[cell.strip(" `") for cell in row.split("|")[1:]] for row in page.splitlines()]
    stated = {row[0]: row[1:6] for row in rows if {"fixed", "grows"} & {*row}}
    behaviour = importlib.import_module("behaviour").behaviour
    assert stated == {
        name: [family, *behaviour(name).cells()]
        for name, (family, *_) in ARCHITECTURE_METHODS.items()
    }
