"""Solves the first HumanEval task against its own tests, and then tries the hidden ones.

Name a local copy of the data set as the argument, or it is downloaded.
"""

import asyncio
import sys

from freeact_reflexion import load_model
from freeact_reflexion.programming import HumanEvalDataset, InternalTestingEnv, PythonReflexionAgent, PythonTestingEnv


async def main(path: str | None = None) -> None:
    llm = load_model()
    task_id, signature, docstring, tests = HumanEvalDataset(language="python", path=path)[0]
    async with PythonTestingEnv(timeout=10) as local_env:
        internal = InternalTestingEnv(
            function_signature=signature, docstring=docstring, language="python", local_env=local_env, llm=llm
        )
        agent = PythonReflexionAgent(function_signature=signature, docstring=docstring, testing_env=internal, llm=llm)
        for _ in range(3):
            reward, message = await agent.step()
            print(reward, message)
        rewards, messages = await local_env.step(program=agent.implementation, tests=tests)
        print(task_id, "is solved" if all(rewards) else messages)


asyncio.run(main(*sys.argv[1:]))
