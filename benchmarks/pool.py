"""A second environment from the pool, against one without: `python benchmarks/pool.py [docker|native]`.

Each is timed from its opening to the result of its first action. The pool has had a moment to start its spare.
"""

import asyncio
import sys
import tempfile
from statistics import median
from typing import Any

from timing import now, report

from freeact_reflexion import execution_environment, sandbox_pool

ROUNDS = 9
PAUSE_SECONDS = 2


async def first_result_ms(**options: Any) -> float:
    start = now()
    async with execution_environment(**options) as env:
        assert (await env.executor.execute("6 * 7")).text == "42"
        taken = now() - start
    await asyncio.sleep(PAUSE_SECONDS)
    return taken


async def main(**options: Any) -> None:
    async with sandbox_pool() as pool:
        first = await first_result_ms(pool=pool, **options)
        rounds = [
            (await first_result_ms(pool=pool, **options), await first_result_ms(**options)) for _ in range(ROUNDS)
        ]
    pooled, plain = map(median, zip(*rounds, strict=True))
    report("A later environment from the pool", pooled, "the program's first", first)
    report("A later environment from the pool", pooled, "a later one without", plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(workspace_path=folder, sandbox=[*sys.argv, "docker"][1]))
