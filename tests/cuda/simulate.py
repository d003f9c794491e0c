"""Run with NUMBA_ENABLE_CUDASIM=1: plays each domain through Numba's simulator, beside the CPU."""

from unittest.mock import patch

import numpy as np

from clenvs import Phase
from clenvs.core.kernels import cuda, records, rows
from tests.devices import COMPILED, pair, play


def launch(rule, count, arguments):
    views = (each if np.isscalar(each) else records.view(each) for each in arguments)
    views = [each if np.isscalar(each) else each.view(np.recarray) for each in views]
    cuda._kernel(rule)[2, 2](count, tuple(views))  # one thread more than there are lanes


with patch.object(rows, "_on_device", launch):
    for id in COMPILED:
        host, env = pair(id, "cpu", 3, schedule=[Phase(0, 1), Phase(1, 2)], reveal="concept")
        while (host.clock.cursors["instance"] < 2).any():
            play(host, env, 1)
        print(id)
