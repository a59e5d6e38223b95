"""A strategy that also takes back what an attempt did outside the sandbox."""

import asyncio

from freeact_reflexion import Attempt, CodeActAgent, ResetStrategy, Verdict, execution_environment, load_model

basket: list[str] = []


def add_to_basket(item: str) -> None:
    """Put one item in the basket."""
    basket.append(item)


class EmptyBasket(ResetStrategy):
    async def initialize_state(self, attempt: Attempt) -> list[str]:
        return list(basket)

    async def verify(self, attempt: Attempt) -> Verdict:
        return Verdict("verified" if basket == ["tea"] else "failed", f"The basket holds {basket}.")

    async def reset(self, attempt: Attempt) -> None:
        await attempt.restore()
        basket[:] = attempt.state


async def main() -> None:
    async with execution_environment(tools=[add_to_basket]) as env:
        turn = CodeActAgent(load_model(), env.executor).run("Put 'tea' in the basket.", strategy=EmptyBasket())
        print((await turn.response()).status, basket)


asyncio.run(main())
