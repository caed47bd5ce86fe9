"""Where episodes are played. Each executor takes a player and episodes, and yields results in any order."""

import gc
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence

from harness.cassettes.job import Job
from harness.evaluation.player import Player
from harness.results import Result
from harness.suite.plan import Episode

Results = Generator[Result, None, None]
Executor = Callable[[Player, Sequence[Episode]], Results]

_WORTH_PROCESSES = 4000  # episodes; below this, starting interpreters costs more than it saves
_BATCH = 250
_TOGETHER = 50  # episodes whose cassettes are in memory at once
_GRACE_S = 3
_STAGGER_S = 0.01  # threads that start together get their responses together, and then queue for the interpreter


def local_executor(job: Job, episodes: int, may_spawn: bool) -> Executor:
    if job.mode == "record" or job.suite.settings.agent.is_users:
        return in_threads
    return in_processes if may_spawn and cores() > 1 and episodes >= _WORTH_PROCESSES else in_turn


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_turn(player: Player, episodes: Sequence[Episode]) -> Results:
    for batch in batches(episodes, _TOGETHER):
        yield from player.play_together(batch)


def in_threads(player: Player, episodes: Sequence[Episode]) -> Results:
    """For episodes that mostly wait. The threads are daemons, so that a hung call cannot hold up Ctrl-C."""
    waiting = list(reversed(episodes))
    finished: queue.SimpleQueue[Result | BaseException] = queue.SimpleQueue()

    def work() -> None:
        while True:
            try:
                episode = waiting.pop()
            except IndexError:
                return
            try:
                finished.put(player.play(episode))
            except BaseException as error:
                finished.put(error)
                return

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(player.job.concurrency, len(episodes)))]
    try:
        for thread in threads:
            thread.start()
            if player.spender and waiting:
                time.sleep(_STAGGER_S)
        for _ in episodes:
            result = finished.get()
            if isinstance(result, BaseException):
                raise result
            yield result
    except BaseException:
        waiting.clear()
        if player.spender:
            player.spender.halt("the run was stopped")
        deadline = time.monotonic() + _GRACE_S  # calls in flight are paid for: let them reach the disk
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
        raise


def in_processes(player: Player, episodes: Sequence[Episode]) -> Results:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(cores(), get_context("spawn"), _start_process, (player.job,))
    try:
        for results in pool.map(_play_in_process, batches(episodes, _BATCH)):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def batches(episodes: Sequence[Episode], size: int) -> list[Sequence[Episode]]:
    return [episodes[start : start + size] for start in range(0, len(episodes), size)]


_process_player: list[Player] = []


def _start_process(job: Job) -> None:
    from multiprocessing import parent_process

    def die_with_parent() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    gc.set_threshold(200_000, 20, 1000)  # a batch's cassettes hold no cycles, and would be searched again and again
    threading.Thread(target=die_with_parent, daemon=True).start()
    _process_player.append(Player(job))


def _play_in_process(episodes: Sequence[Episode]) -> list[Result]:
    return list(in_turn(_process_player[0], episodes))
