"""Time torchweld beside the stock tools and a hand-tuned CMake build. Run nothing else meanwhile.

python scripts/benchmark.py torch-scatter --peer torchweld --peer stock
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmark_parts import cases, projects

# Each ratio: its title, the slower time, the faster time.
RATIOS = [
    ("cold", "stock cold", "torchweld cold"),
    ("headers warm", "stock cold", "torchweld warm"),
    ("headers of other projects", "stock cold", "after others"),
    ("one edit", "stock edit", "torchweld edit"),
    ("nothing changed", "stock nothing", "torchweld nothing"),
    ("cold, against tuned CMake", "cmake cold", "torchweld cold"),
    ("cold, against tuned CMake with our clang", "cmake-clang cold", "torchweld cold"),
    ("Windows over Linux", "windows cold", "torchweld cold"),
]


def measure(bench, name, peers):
    if name in cases.OTHERS:
        yield from cases.OTHERS[name](bench)
    else:
        for peer in peers:
            yield from cases.PEERS[peer](bench, name)


def main():
    names = [*projects.NAMES, *cases.OTHERS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(names))
    parser.add_argument("--peer", action="append", choices=cases.PEERS, help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no such case: {', '.join(unknown)}")

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        bench = cases.Bench(Path(folder))
        for name in arguments.names or names:
            for what, figure in measure(bench, name, arguments.peer or cases.PEERS):
                results.setdefault(name, {})[what] = figure
                print(f"{name:15}{what:40}{figure:9.3f}", flush=True)
    for title, slower, faster in RATIOS:
        ratios = {
            name: each[slower] / each[faster]
            for name, each in results.items()
            if {slower, faster} <= each.keys()
        }
        of_projects = [ratio for name, ratio in ratios.items() if name in projects.NAMES]
        listed = [f"{name} {ratio:.1f}x" for name, ratio in ratios.items()]
        if of_projects:
            listed.append(
                f"geometric mean of projects {statistics.geometric_mean(of_projects):.1f}x"
            )
        if listed:
            print(f"{title}: {', '.join(listed)}")


if __name__ == "__main__":
    main()
