"""Where episodes are played. Each executor takes a player and episodes, and yields results in any order."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence

from harness.errors import HarnessError
from harness.results import Result
from harness.running.job import Job
from harness.running.player import Player
from harness.suite.plan import Episode

Results = Generator[Result, None, None]
Executor = Callable[[Player, Sequence[Episode]], Results]

_WORTH_PROCESSES = 4000  # episodes; below this, starting interpreters costs more than it saves
_BATCH = 250
_GRACE_S = 3
_STAGGER_S = 0.01  # threads that start together get their responses together, and then queue for the interpreter


def local_executor(job: Job, episodes: int, may_spawn: bool) -> Executor:
    if job.mode == "record" or job.suite.settings.agent.is_users:
        return in_threads
    return in_processes if may_spawn and cores() > 1 and episodes >= _WORTH_PROCESSES else in_turn


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_turn(player: Player, episodes: Sequence[Episode]) -> Results:
    yield from map(player.play, episodes)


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
    threading.Thread(target=die_with_parent, daemon=True).start()
    _process_player.append(Player(job))


def _play_in_process(episodes: Sequence[Episode]) -> list[Result]:
    return list(in_turn(_process_player[0], episodes))


def on_dask(address: str) -> Executor:
    """Workers need this package, the suite's folder at the same path and, to record, the key."""
    try:
        import distributed
    except ImportError:
        raise HarnessError(
            '--scheduler needs Dask: install the project with its `dask` extra, as in `pip install ".[dask]"`'
        ) from None

    def execute(player: Player, episodes: Sequence[Episode]) -> Results:
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HarnessError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            size = _BATCH if local_executor(player.job, 0, False) is in_turn else 4 * player.job.concurrency
            tasks = [client.submit(_play_batch, player.job, batch, pure=False) for batch in batches(episodes, size)]
            done = distributed.as_completed(tasks, loop=client.loop)
            for task in done:
                yield from task.result()

    return execute


def _play_batch(job: Job, episodes: Sequence[Episode]) -> list[Result]:
    """A batch may run twice if its worker dies. Its cassettes then make the second run free."""
    if not job.suite.folder.is_dir():
        raise HarnessError(f"a worker cannot see {job.suite.folder}: workers must share the suite's folder")
    player = Player(job)
    try:
        return list(local_executor(job, len(episodes), False)(player, episodes))
    finally:
        player.close()
