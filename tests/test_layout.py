"""What import-linter's contracts can't see."""

import graphlib
import re
from pathlib import Path

import grimp

from clenvs.moved import MOVED

ROOT = Path(__file__).parent.parent


def test_no_module_is_in_an_import_circle_not_even_with_its_package():
    graph = grimp.build_graph("clenvs", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("clenvs.core.env.lanes") < order.index("clenvs.evaluation.evaluate")


def test_the_project_uses_no_old_path():
    old = "|".join(re.escape(row) for row in MOVED if row[0].islower() and ":" not in row)
    folders = ("clenvs", "agents", "wrappers", "scripts", "docs")
    files = [
        p for folder in folders for p in (ROOT / folder).rglob("*") if p.suffix in (".py", ".md")
    ]
    assert len(files) > 300
    for path in files:
        text = path.read_text()
        dotted = [
            f"{module}.{name}"
            for module, names in re.findall(r"from (clenvs\S*) import (.*)", text)
            for name in names.split(", ")
        ]
        assert not re.findall(rf"clenvs\.(?:{old})\b", " ".join([text, *dotted])), path
