"""Measure clenvs beside its peers: ``python scripts/benchmark.py [PART ...]``.

The peers come with the extra ``bench``. The exit status is 1 if a measurement misses its target.
"""

import argparse
import importlib
import os
import pkgutil
import sys

import benchmarks

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def line(row: benchmarks.Row) -> str:
    text = f"{row.name}: {amount(row.ours)} {row.unit}"
    if row.peer is not None:
        text += f", {amount(row.value)} times {row.peer_name} ({amount(row.peer)})"
    for word, bound in (("at least", row.at_least), ("at most", row.at_most)):
        if bound is not None:
            text += f"  [{word} {bound:g}: {'met' if row.met else 'MISSED'}]"
    return text


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parts = parser.parse_args().parts or known
    if unknown := set(parts) - set(known):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))  # before NumPy and PyTorch load
    missed = False
    for part in parts:
        print(f"\n{part}")
        for row in importlib.import_module(f"benchmarks.{part}").run():
            print(f"  {line(row)}", flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
