"""Lets synchronous code open an async context manager, and wait for work on the loop that this belongs to."""

import asyncio
import atexit
import contextlib
import functools
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, ParamSpec, TypeVar

from ..errors import InputError
from .loop_thread import loop_thread, running_loop, wait_from_outside

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

# A notebook may enter one and keep only what it yields. Collecting it would then close it.
_entered: set[object] = set()


class EitherWay(Generic[T]):
    """A context manager for `async with` and for `with`. The latter runs it on a loop in a thread of its own."""

    def __init__(self, make: Callable[[], AbstractAsyncContextManager[T]]) -> None:
        self._make = make
        self._manager = make()
        self._leave = asyncio.Event()
        self._holding: asyncio.Task[None] | None = None

    def __call__(self, function: Callable[P, Awaitable[R]]) -> Callable[P, Coroutine[Any, Any, R]]:
        """As a decorator it is entered anew for each call, like any of `contextlib.asynccontextmanager`'s."""

        @functools.wraps(function)
        async def inside(*args: P.args, **kwargs: P.kwargs) -> R:
            async with self._make():
                return await function(*args, **kwargs)

        return inside

    async def __aenter__(self) -> T:
        value = await self._manager.__aenter__()
        _entered.add(self)
        return value

    async def __aexit__(self, *error: Any) -> bool | None:
        _entered.discard(self)
        return await self._manager.__aexit__(*error)

    def __enter__(self) -> T:
        value = loop_thread().run(self._open())
        atexit.register(self.__exit__)
        return value

    def __exit__(self, *error: object) -> None:
        atexit.unregister(self.__exit__)
        loop_thread().run(self._close())

    async def _open(self) -> T:
        """One task enters and leaves, as anyio's cancel scopes require."""
        opened = asyncio.Future[T]()

        async def hold() -> None:
            async with self._manager as value:
                opened.set_result(value)
                await self._leave.wait()

        self._holding = asyncio.create_task(hold())
        either: list[asyncio.Future[Any]] = [opened, self._holding]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._holding.cancel()
            await asyncio.wait([self._holding])
            raise
        if not opened.done():
            await self._holding
        return opened.result()

    async def _close(self) -> None:
        self._leave.set()
        if self._holding:
            await self._holding


def either_way(function: Callable[P, AbstractAsyncContextManager[T]]) -> Callable[P, EitherWay[T]]:
    @functools.wraps(function)
    def make(*args: P.args, **kwargs: P.kwargs) -> EitherWay[T]:
        return EitherWay(functools.partial(function, *args, **kwargs))

    return make


def wait_on(loop: asyncio.AbstractEventLoop, work: Awaitable[T]) -> T:
    """Block until `loop` has done `work`. Ctrl-C cancels it, and is raised once it has stopped."""

    async def as_coroutine() -> T:
        return await work

    own_loop = running_loop()
    if loop.is_closed():
        raise InputError("The execution environment is closed. Use it inside its `with` block.")
    if loop.is_running() and loop is not own_loop:
        return wait_from_outside(loop, as_coroutine())
    if loop is own_loop:
        _allow_nesting(loop)
    task = loop.create_task(as_coroutine())
    with _cancelling_at_ctrl_c(task):
        return loop.run_until_complete(task)


def _allow_nesting(loop: asyncio.AbstractEventLoop) -> None:
    """The sandbox is tied to the very loop that the caller is holding up, as after a notebook's top-level `await`."""
    import nest_asyncio2  # type: ignore[import-untyped]

    if not isinstance(loop, asyncio.BaseEventLoop):
        raise InputError("This event loop cannot wait for a synchronous call. Use `await agent.run(task).response()`.")
    nest_asyncio2.apply(loop)


@contextlib.contextmanager
def _cancelling_at_ctrl_c(task: asyncio.Task[Any]) -> Iterator[None]:
    """A KeyboardInterrupt would tear through whichever of the loop's tasks happened to be running."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = 0

    def interrupt(*_: object) -> None:
        nonlocal presses
        presses += 1
        if presses > 1:
            raise KeyboardInterrupt
        task.get_loop().call_soon_threadsafe(task.cancel)

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except asyncio.CancelledError:
        if not presses:
            raise
    finally:
        signal.signal(signal.SIGINT, previous)
    if presses:
        raise KeyboardInterrupt
