"""The embedded model's first load beside its second, each to the first token. The download is not counted."""

import asyncio
import os
import tempfile

from huggingface_hub import snapshot_download
from timing import median_ms, report

from freeact_reflexion import LocalModel, Request
from freeact_reflexion.models.base import Message
from freeact_reflexion.models.local.embedded import SMOLLM3


async def main(weights: str) -> None:
    async def first_token() -> None:
        model = LocalModel(weights, max_tokens=1)
        async for _ in model.stream(Request("Be brief.", (Message("user", "Hello."),))):
            pass
        model.close()

    first = await median_ms(first_token, 1)
    report("A later load", await median_ms(first_token, 3), "the first", first)


if __name__ == "__main__":
    folder = snapshot_download(SMOLLM3.id, allow_patterns=["*.json", "*.safetensors", "*.jinja"])
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        asyncio.run(main(folder))
