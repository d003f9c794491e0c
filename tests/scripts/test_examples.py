import runpy
from pathlib import Path

import numpy as np

import clenvs

EXAMPLES = Path(__file__).parents[2] / "scripts/examples"


def test_the_plain_loop_is_scored():
    result = runpy.run_path(EXAMPLES / "own_loop.py")["main"](worlds=2)
    assert result.stateful.shape == (2, 600)
    assert result.stateful[:, 0].tolist() == result.stateless[:, 0].tolist()
    assert not np.array_equal(result.stateful, result.stateless)


def test_the_vector_loop_equals_evaluate():
    result = runpy.run_path(EXAMPLES / "vector_evaluation.py")["main"](worlds=2)
    assert result.metrics == clenvs.evaluate("spectrum", "adaptive", 2).metrics


def test_the_guide_shows_the_shared_learner_as_it_is():
    code = (EXAMPLES / "shared_learner.py").read_text().partition('"""\n\n')[2]
    assert f"```python\n{code}```" in (EXAMPLES.parents[1] / "docs/lanes.md").read_text()
