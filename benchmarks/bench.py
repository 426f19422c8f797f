"""Prints every benchmark's figures, each as a ratio to a yardstick measured in the same run.

Usage: python benchmarks/bench.py [--repeats N] [NAME...]
"""

import argparse
import platform

import arrays
import batching
import evaluating
import model_client
import pacing
import recording
import scaling
import speed
import stepping
import vector_envs
import vectors
from harness import Table

SUITES = {
    "speed": speed.measure,
    "scaling": scaling.measure,
    "stepping": stepping.measure,
    "batching": batching.measure,
    "arrays": arrays.measure,
    "pacing": pacing.measure,
    "recording": recording.measure,
    "evaluating": evaluating.measure,
    "model_client": model_client.measure,
    "vectors": vectors.measure,
    "vector_envs": vector_envs.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUITES))
    parser.add_argument("--repeats", type=int, default=5, help="each figure is a median of these")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SUITES):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, medians of {arguments.repeats}")
    table = Table()
    for name in arguments.names or SUITES:
        SUITES[name](table, arguments.repeats)


if __name__ == "__main__":
    main()
