"""What the actions of one build share."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from torchweld.base import cache, progress
from torchweld.base.findings import Finding
from torchweld.engine.inputs import Inputs
from torchweld.engine.result import Result
from torchweld.engine.scheduler import Scheduler
from torchweld.kit import llvm
from torchweld.kit.model import Kit

if TYPE_CHECKING:
    from torchweld.engine.cluster.client import Cluster

T = TypeVar("T")


class BuildContext:
    def __init__(self, kit: Kit, root: Path, jobs: int | None = None) -> None:
        self.kit, self.root, self.scheduler = kit, root, Scheduler(jobs)
        roots = {
            "project": root,
            "torch": kit.torch.include_dir,
            "python": kit.python.include_dir,
            "zig": llvm.zig().parent,
            "torchweld": Path(__file__).parent.parent,
            "cache": cache.root(),
        }
        self.inputs = Inputs(roots | kit.host_compiler.roots)
        self.cluster: Cluster | None = None
        # Only Linux programs run on its workers.
        if (address := kit.cluster or os.environ.get("TORCHWELD_CLUSTER")) and kit.cuda and kit.gcc:
            from torchweld.engine.cluster.client import connect

            self.cluster = None if kit.is_plain else connect(address)
        elif address and kit.cuda:
            progress.say("the cluster is not used, since it cannot compile kernels for Windows")
        self.findings: list[Finding] = []
        # What tools printed about files that did compile or link.
        self.warnings: list[str] = []
        self._results: dict[Hashable, Any] = {}
        self._turns: dict[object, threading.Lock] = defaultdict(threading.Lock)

    def note(self, *findings: Finding) -> None:
        self.findings += [each for each in dict.fromkeys(findings) if each not in self.findings]

    def reported(self, result: Result) -> Result:
        """What was said of a result is said again for as long as it holds."""
        self.warnings += filter(None, [result.warnings])
        self.note(*result.notes)
        return result

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave the first task of this build that asked for `key`."""
        with self._turns["once", key]:
            if key not in self._results:
                self.scheduler.check()
                self._results[key] = make()
            return cast(T, self._results[key])

    @contextmanager
    def turn(self, path: Path) -> Iterator[None]:
        """Be the only one, of all threads and processes, who makes `path`."""
        with self._turns[path], cache.locked(path, check=self.scheduler.check):
            self.scheduler.check()
            yield
