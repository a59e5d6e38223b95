"""What the benchmarks share."""

import statistics
import time
from collections.abc import Awaitable, Callable


def now() -> float:
    return 1000 * time.perf_counter()


async def median_ms(work: Callable[[], Awaitable[object]], times: int) -> float:
    taken = []
    for _ in range(times):
        start = now()
        await work()
        taken.append(now() - start)
    return statistics.median(taken)


def report(what: str, ours: float, rival: str, theirs: float) -> None:
    print(f"{what}: {ours:,.1f} ms; {rival} {theirs:,.1f} ms; ratio {ours / theirs:.2f}", flush=True)
