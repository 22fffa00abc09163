"""Times every feature through every interface: `python -m benchmarks.speed [AREA ...] [--sizes 100,10000]`."""

import argparse
import importlib
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed.harness import line

AREAS = sorted(
    {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - {"__main__", "harness", "corpus"}
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of: {', '.join(AREAS)}")
    parser.add_argument("--sizes", default="100,10000,100000", help="numbers of records")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"there is no area {unknown.pop()}")
    for size in map(int, options.sizes.split(",")):
        for area in options.areas or AREAS:
            # In a process of its own: a child's peak memory starts from its parent's, which an earlier area has raised.
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:
                rows = apart.submit(importlib.import_module(f"benchmarks.speed.{area}").measure, size).result()
            if rows:
                print(f"{area}, {size:,} records", *map(line, rows), sep="\n", flush=True)


main()
