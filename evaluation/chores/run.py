"""Runs the benchmark of recurring work. Run it again to go on after a stop."""

import argparse
import asyncio
import importlib
import multiprocessing
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import instance
import orders
import unrelated

from freeact_reflexion import FreeactError, Model, Request, events, load_model
from freeact_reflexion.evaluation.cache import CachedModel
from freeact_reflexion.storage.runs import run_jobs

Maker = Callable[[Path], tuple[str, float]]


async def run_instance(
    model: Model, scratch: Path, arm: str, key: str, make: Maker, correction: str = ""
) -> dict[str, Any]:
    workdir = scratch / "files"
    shutil.rmtree(workdir, ignore_errors=True)
    workdir.mkdir(parents=True)
    order = orders.Order(arm, *make(workdir), correction, scratch / arm, workdir, model.info)
    cached, tokens, log = CachedModel(model, scratch.parent / "replies", key), 0, []
    transcript = scratch / f"{arm}-{key.replace('/', '-')}.txt"
    line, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=instance.main, args=(order, theirs), daemon=True)
    process.start()
    theirs.close()
    while isinstance(message := await asyncio.to_thread(line.recv), Request):
        try:
            items = [item async for item in cached.stream(message)]
        except FreeactError as error:
            line.send(error)
            continue
        tokens += orders.tokens_of(items)
        opening = message.messages if len(log) == 0 else message.messages[-1:]
        reply = "".join(item.text for item in items if isinstance(item, events.TextChunk))
        log.append("".join(f"\n[{m.role}] {m.text}" for m in opening) + f"\n[{message.purpose}] {reply}")
        line.send(items)
        transcript.write_text("\n".join(log), "utf-8")
    process.join()
    transcript.write_text("\n".join([*log, *message.transcript]), "utf-8")
    status = "solved" if any(message.attempts) else "wrong"
    print(arm, key, status, message.attempts, message.failures, tokens, flush=True)
    return {"status": status, "attempts": message.attempts, "failures": message.failures, "tokens": tokens}


async def main(a: argparse.Namespace) -> None:
    model, families = load_model(a.model_name), importlib.import_module(a.half).FAMILIES
    scratch = (a.scratch / a.output.name).absolute()
    a.output.mkdir(parents=True, exist_ok=True)
    for arm in a.arms.split(","):
        jobs = {}
        for number in range(arm == "smolagents", a.instances):  # It keeps nothing from a first instance.
            for family in (family for family in families if not a.only or family.name in a.only.split(",")):
                key, correction = f"{family.name}/{number}", family.correction * (arm == "taught" and number == 0)
                jobs[key] = partial(
                    run_instance, model, scratch, arm, key, partial(family.instance, number), correction
                )
        for number, task in enumerate(
            unrelated.TASKS if a.half == "reported" and arm in ("no-memory", "taught") else ()
        ):
            jobs[f"unrelated/{number}"] = partial(
                run_instance, model, scratch, arm, f"unrelated/{number}", lambda _, t=task: t
            )
        remembers = arm not in ("no-memory", "smolagents")
        if remembers and (a.output / f"{arm}.jsonl").exists() and not (scratch / arm).exists():
            print(f"Skipping {arm}, whose memory is not here. To run it anew, remove its results.", file=sys.stderr)
            continue
        await run_jobs(jobs, a.output / f"{arm}.jsonl", 1, None, lambda event: None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "more_tuning", "reported"])
    parser.add_argument("output", type=Path, help="a folder for each arm's outcomes")
    parser.add_argument("--model-name")
    parser.add_argument("--arms", default="no-memory,alone,taught,smolagents", help=", ".join(instance.ARMS))
    parser.add_argument("--instances", type=int, default=4, help="of each family")
    parser.add_argument("--only", help="these families alone")
    parser.add_argument("--scratch", type=Path, default=Path("workspace/chores"), help="for memories and transcripts")
    asyncio.run(main(parser.parse_args()))
