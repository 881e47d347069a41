"""Send a tool's run to a Dask scheduler. Whatever goes wrong, the caller runs it here instead."""

import atexit
import functools
import logging
import os
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from torchweld.base import progress
from torchweld.causes import failure
from torchweld.engine.cluster import address as addresses
from torchweld.engine.cluster import worker
from torchweld.engine.cluster.worker import Refusal
from torchweld.toolchain.device_tools import DeviceCommand, Outcome, Toolkit

_CONNECT_SECONDS = 5
# A worker or a scheduler that is silent for this long is taken to hang.
_SILENCE_SECONDS = 20
_TLS = "DASK_DISTRIBUTED__COMM__TLS__"
_lock = threading.Lock()


def connect(address: str) -> "Cluster":
    """Builds that run side by side share one connection."""
    with _lock:
        return _connected(addresses.checked(address))


@functools.cache
def _connected(address: str) -> "Cluster":
    try:
        import distributed
    except ImportError:
        message = "--cluster needs Dask, which is not installed."
        raise failure(
            "cluster-unreachable", message, fix="Run `pip install distributed`."
        ) from None
    # Its own reports of a lost worker would read like a failed build.
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    try:
        security = distributed.Security()
        if address.startswith("tls:") and not (security.tls_ca_file and security.tls_client_cert):
            fix = f"Name the files in {_TLS}CA_FILE, {_TLS}CLIENT__CERT and {_TLS}CLIENT__KEY."
            raise failure("cluster-unreachable", f"{address} needs a certificate.", fix=fix)
        client = distributed.Client(
            address,
            timeout=_CONNECT_SECONDS,
            security=security,
            set_as_default=False,
            direct_to_workers=False,
        )
    except (OSError, RuntimeError, TimeoutError) as error:
        message = f"The Dask scheduler at {address} does not answer."
        raise failure("cluster-unreachable", message, evidence=[error.__cause__ or error]) from None
    return Cluster(client)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client, self._is_gone = client, False
        # Of the workers that can be used, by address: their threads and memory.
        self._workers: dict[str, tuple[int, float]] = {}
        # The keys of the tasks that silent workers hold.
        self._stuck: set[str] = set()
        self._heard: dict[str, tuple[float, float]] = {}
        self._refused: set[str] = set()
        self._look()
        threads = sum(count for count, _ in self._workers.values())
        progress.say(f"the cluster has {len(self._workers)} workers with {threads} threads")
        threading.Thread(target=self._watch, daemon=True).start()
        atexit.register(self._close)

    def slots(self, memory: int) -> int:
        return sum(self._roomy(memory).values())

    def run(
        self, toolkit: Toolkit, command: DeviceCommand, memory: int, check: Callable[[], None]
    ) -> Outcome | None:
        """None unless it succeeded. While it waits it calls `check`, which may raise to give up."""
        chosen, ended = {*self._roomy(memory)}, threading.Event()
        if not chosen:
            return None
        sent = command._replace(inputs=worker.packed(command.inputs))
        future, answer = None, None
        try:
            # As a partial, since Dask would search the arguments for tasks of its own.
            work, key = (
                functools.partial(worker.run, toolkit, sent),
                f"{command.program}-{os.urandom(8).hex()}",
            )
            future = self._client.submit(work, key=key, workers=[*chosen])
            future.add_done_callback(lambda _: ended.set())
            while not ended.wait(0.2):
                check()
                if key in self._stuck or chosen.isdisjoint(self._workers):
                    return None
            answer = future.result(_SILENCE_SECONDS)
        except Exception as error:
            check()
            progress.say(f"{command.program} runs here, since the cluster says: {error!r:.200}")
        finally:
            if future:
                future.release()
        if isinstance(answer, Refusal):
            self._refuse(*answer)
        if not (isinstance(answer, Outcome) and answer.done.ok):
            return None
        return Outcome(answer.done, worker.unpacked(answer.outputs))

    def _roomy(self, memory: int) -> dict[str, int]:
        """The threads of the workers that have `memory` for each, or else for at least one."""
        workers = self._workers.items()
        found = {name: count for name, (count, limit) in workers if limit >= memory * count}
        return found or {
            name: int(limit // memory) for name, (_, limit) in workers if limit >= memory
        }

    def _refuse(self, name: str, reason: str) -> None:
        if name not in self._refused:
            self._refused.add(name)
            progress.say(f"the worker {name} is not used: {reason}")
        self._workers = {each: e for each, e in self._workers.items() if each != name}

    def _watch(self) -> None:
        try:
            while not self._is_gone:
                time.sleep(1)
                self._look()
        except Exception:
            if not self._is_gone:
                progress.say("the cluster has gone, so the build goes on here")
            self._workers = {}

    def _look(self) -> None:
        client, now = self._client, time.monotonic()
        ask = functools.partial(client.sync, callback_timeout=_SILENCE_SECONDS)
        listed = ask(client.scheduler.identity, n_workers=-1)["workers"]
        for name, facts in listed.items():
            if not addresses.is_private(name):
                self._refuse(name, "its connection is not encrypted")
            if self._heard.get(name, (None,))[0] != facts["last_seen"]:
                self._heard[name] = facts["last_seen"], now
        silent = {name for name in listed if now - self._heard[name][1] > _SILENCE_SECONDS}
        held = ask(client.scheduler.processing, workers=[*silent]) if silent else {}
        self._stuck = {key for keys in held.values() for key in keys}
        self._workers = {
            name: (facts["nthreads"], facts["memory_limit"] or float("inf"))
            for name, facts in listed.items()
            if name not in silent | self._refused
        }

    def _close(self) -> None:
        self._is_gone = True
        with suppress(Exception):
            self._client.close(timeout=2)
