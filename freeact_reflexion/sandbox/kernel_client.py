"""ipybox's kernel client, talking over a transport instead of a gateway's websocket.

The stock client ends at the kernel's reply and drops output that trails it. Here the supervisor
sends the reply last, and also when the kernel dies, so the same loop loses nothing and never hangs.
"""

import asyncio
import contextlib
import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from secrets import token_hex
from typing import cast

from ..common.masking import Masker
from ..common.text import one_line
from ..errors import SandboxError
from .displayed_files import DisplayedFiles
from .ipybox_import import KernelClient
from .spec import SandboxSpec
from .tool_gate import ToolGate
from .transport import Json, Transport, TransportClosedError

START_SECONDS = 120

# The guest keeps below these. They are checked again because sandboxed code could impersonate it.
MAX_STREAM_CHARACTERS = 4 * 2**20
MAX_IMAGES = 200
MAX_IMAGE_BYTES = 200 * 2**20
MAX_TOOL_CALLS = 64


def job_code(job: str, arguments: Json) -> str:
    """The code that has a kernel call one of the functions in `guest/services/`."""
    return f"__import__('freeact_guest.services.dispatch').services.dispatch.serve({json.dumps([job, arguments])!r})"


class SandboxClient(KernelClient):  # type: ignore[misc]
    def __init__(
        self,
        transport: Transport,
        spec: SandboxSpec,
        mask: Masker,
        gate: ToolGate,
        on_described: Callable[[Json], None],
    ) -> None:
        super().__init__(images_dir=spec.outputs, kernel_init_timeout=START_SECONDS)
        self.transport = transport
        self.has_kernel = False
        self.restored = False
        self.remains: dict[str, list[str]] = {}
        self.gone: TransportClosedError | None = None
        self.gate = gate
        self._mask = mask
        self._on_described = on_described
        self._files = DisplayedFiles(spec.outputs, mask)
        self._tools = {tool.name: tool for tool in spec.tools}
        self._tool_calls: set[asyncio.Task[None]] = set()
        self._inbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self._questions: dict[str, asyncio.Future[Json]] = {}
        self._tools_are_off = False
        self._started = asyncio.Event()
        self._metadata: Json = {}
        self._reply: Json = {}
        self._request_id: str | None = None
        self._characters = self._images = self._image_bytes = self._images_dropped = 0
        self._closing: asyncio.Task[None] | None = None
        self._reader = asyncio.create_task(self._read_transport())

    @property
    def is_idle(self) -> bool:
        """False once the sandbox has gone, or when a start was cancelled halfway."""
        return not self.gone and self._started.is_set() and self._request_id is None

    async def start_kernel(self, checkpoint: str | None = None, clear_up: bool = False) -> None:
        """Start a kernel in place of any other: from a frozen copy if that still works, which `restored` then says.

        With `clear_up`, processes are ended and scratch space is restored. `remains` lists what could not be.
        """
        if not self.gone:
            self._started.clear()
            tools = [tool.spec() for tool in self._tools.values()]
            await self.notify("start_kernel", {"from": checkpoint, "clear_up": clear_up, "tools": tools})
        try:
            await asyncio.wait_for(self._started.wait(), START_SECONDS)
            if self.gone:
                raise self.gone
            if self.restored:
                return
            self._metadata = {}
            await self._init_kernel()
            if self._reply.get("status") == "ok":
                await self.execute(job_code("variables.note_start", {}), timeout=START_SECONDS)
        except TimeoutError:
            raise SandboxError(f"The kernel did not start within {START_SECONDS} s.") from None
        if self._reply.get("status") != "ok":
            raise SandboxError(
                "The kernel failed while starting. If you lowered the memory or process limit, "
                f"raise it. {one_line(str(self._reply.get('failure') or ''))}".strip()
            )

    async def release(self, checkpoint: str) -> None:
        await self.notify("release", {"name": checkpoint})

    async def notify(self, kind: str, content: Json) -> None:
        """Send the supervisor a message that has no answer, and that does not matter if the sandbox is gone."""
        with contextlib.suppress(TransportClosedError):
            await self._tell(kind, content)

    async def ask(self, kind: str, content: Json, timeout: float) -> Json:
        """Put a question to the supervisor itself. It need not wait for the kernel."""
        if self.gone:
            raise self.gone
        question = token_hex(6)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._questions[question] = answer
        try:
            await self._tell(kind, {**content, "question": question})
            await asyncio.wait([answer], timeout=timeout)
        finally:
            del self._questions[question]
        if answer.cancelled() or not answer.done():
            raise self.gone or SandboxError(f"The sandbox did not answer within {timeout} s.")
        return answer.result()

    async def disconnect(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        self._reader.cancel()
        self.cancel_tool_calls()
        self._lose(TransportClosedError("The sandbox was closed."))
        await asyncio.wait([self._reader])
        await self.transport.close()

    async def run(self, code: str, metadata: Json, on_text: Callable[[str], None]) -> Json:
        """Execute code to its end. Return the supervisor's reply, with the images' paths.

        ipybox's `stream` builds the `execute_request`, passes it to `_send_request`, and then calls `_read_message`.
        """
        self._metadata = metadata
        # Pickles are loaded with nobody there to approve a call, so what they start gets no tool before an action.
        self._tools_are_off = "loading" in metadata or (self._tools_are_off and "action" not in metadata)
        images: list[Path] = []
        async for item in self.stream(code):
            if isinstance(item, str):
                on_text(item)
            else:
                images = item.images
        return {**self._reply, "images": images, "images_dropped": self._images_dropped, **await self._files.save()}

    async def signal(self, name: str) -> None:
        await self.notify("signal", {"name": name})

    def cancel_tool_calls(self) -> None:
        for task in self._tool_calls:
            task.cancel()

    async def _tell(self, kind: str, content: Json) -> None:
        await self.transport.send({"header": {"msg_type": kind}, "content": content})

    # ipybox calls these four methods. They replace its own, which use a websocket.

    async def _interrupt_kernel(self) -> None:
        await self.signal("SIGINT")

    async def _send_request(self, req: Json) -> None:
        self._request_id = req["header"]["msg_id"]
        self._characters = self._images = self._image_bytes = self._images_dropped = 0
        try:
            await self.transport.send({**req, "metadata": self._metadata})
        except TransportClosedError as error:
            self._lose(error)

    async def _read_message(self) -> Json:
        message = None if self.gone and self._inbox.empty() else await self._inbox.get()
        if message is None:
            parent = {"msg_id": self._request_id}
            content = {"status": "died"}
            message = {"msg_type": "execute_reply", "parent_header": parent, "content": content}
        if message["msg_type"] == "execute_reply":
            self._reply, self._request_id = message["content"], None
        return message

    def _raise_error(self, msg_dict: Json) -> None:
        """Failing code is a result, and the images made before the failure still count."""

    async def _read_transport(self) -> None:
        try:
            while True:
                self._route(await self.transport.receive())
        except TransportClosedError as error:
            self._lose(error)
        except (LookupError, TypeError, AttributeError):
            self._lose(TransportClosedError("The sandbox sent a malformed message."))

    def _lose(self, error: TransportClosedError) -> None:
        self.gone = self.gone or error
        self.has_kernel = False
        self._started.set()
        self._inbox.put_nowait(None)
        for answer in self._questions.values():
            answer.cancel()

    def _route(self, message: Json) -> None:
        kind, content = message["msg_type"], message["content"]
        if kind == "kernel_started":
            self.working_dir = cast(Path, PurePosixPath(content["workdir"]))
            self.has_kernel, self.restored = True, content["restored"]
            self.remains = {kind: list(map(str, paths)) for kind, paths in content["remains"].items()}
            self._started.set()
        elif kind == "described":
            self._on_described(content)
        elif kind == "kernel_died":
            self.has_kernel = False
        elif kind == "answer":
            if (answer := self._questions.get(content["question"])) and not answer.done():
                answer.set_result(content)
        elif kind == "tool_call":
            task = asyncio.create_task(self._call_tool(content), context=self.gate.context.copy())
            self._tool_calls.add(task)
            task.add_done_callback(self._tool_calls.discard)
        elif self._is_awaited(message) and self._admit(kind, content):
            self._inbox.put_nowait(message)

    def _is_awaited(self, message: Json) -> bool:
        return bool(self._request_id) and message["parent_header"].get("msg_id") == self._request_id

    def _admit(self, kind: str, content: Json) -> bool:
        if kind == "stream":
            self._characters += len(content["text"] + " ")
            return self._characters <= MAX_STREAM_CHARACTERS
        if kind == "display_file":
            self._files.add(content)
        if kind == "display_data":
            content["data"] = {"image/png": content["data"]["image/png"]}
            self._images += 1
            self._image_bytes += len(content["data"]["image/png"])
            fits = self._images <= MAX_IMAGES and self._image_bytes <= MAX_IMAGE_BYTES
            self._images_dropped += not fits
            return fits
        return kind == "execute_reply" and "status" in content

    async def _call_tool(self, call: Json) -> None:
        try:
            if len(self._tool_calls) > MAX_TOOL_CALLS:
                raise RuntimeError(f"more than {MAX_TOOL_CALLS} tool calls are running")
            if self._tools_are_off:
                raise PermissionError("host tools cannot be called while variables are being loaded")
            awaited = self._request_id is not None and call["origin"] == self._request_id
            reply = {"value": await self.gate.call(self._tools[call["name"]], call["args"], call["kwargs"], awaited)}
        except asyncio.CancelledError:
            await asyncio.sleep(0.05)  # Let the interrupt land first, so that the action stops.
            reply = {"error": "the call was cancelled"}
        except Exception as error:
            reply = {"error": self._mask(f"{type(error).__name__}: {error}")}
        await self.notify("tool_reply", {"call": call["call"], **reply})
