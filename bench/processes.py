"""Work in a process of its own: there a peer may crash, and the memory that it takes is its own."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

T = TypeVar("T")

PROCESSES = multiprocessing.get_context("forkserver")


def start_processes_with(modules: Iterable[str]) -> None:
    """Imports these once for all, so that no process counts the memory or time of an import."""
    PROCESSES.set_forkserver_preload(list(modules))


def silence() -> None:
    """Peers explain a refusal at length, on both streams."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def apart(work: Callable[[], T]) -> T | None:
    """None if the process crashes."""
    with ProcessPoolExecutor(1, PROCESSES, silence) as process:
        try:
            return process.submit(work).result()
        except BrokenProcessPool:
            return None
