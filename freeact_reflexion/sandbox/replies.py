"""Reads the guest's reply to an action: its status, its failure, and the remarks that follow its output."""

from collections.abc import Callable
from typing import Any

from ..common.masking import Masker
from ..events import ActionStatus, Failure, Finding, Frame, Remark
from .transport import Json

INTERRUPTED_ACTION = "The user interrupted this action"
LISTED_IMAGES = 10
LISTED_FILES = 10
MAX_OLD_CODE_REMARKS = 10
MAX_FINDINGS = 20
MAX_FINDING = 600
MAX_FRAMES = 6
MAX_FRAME_LINE = 200
MAX_TRACEBACK = 4_000


def read_findings(rows: list[Any], mask: Masker) -> tuple[Finding, ...]:
    return tuple(
        Finding(mask(text)[:MAX_FINDING], bool(advises), mask(code)[:MAX_FINDING])
        for text, advises, code in rows[:MAX_FINDINGS]
    )


def output_remarks(reply: Json, guest_path: Callable[[Any], str]) -> list[Remark]:
    """What the action has saved, and which changed code has not taken effect."""
    old_code = [
        Remark("old_code", str(text)[:MAX_FINDING]) for text in reply.get("old_code", [])[:MAX_OLD_CODE_REMARKS]
    ]
    return [*_image_remarks(reply, guest_path), *_file_remarks(reply, guest_path), *old_code]


def _file_remarks(reply: Json, guest_path: Callable[[Any], str]) -> list[Remark]:
    files = reply["files"]
    remarks = [Remark("file", f"[Saved for the user: {guest_path(file)}]") for file in files[:LISTED_FILES]]
    if len(files) > LISTED_FILES:
        remarks.append(Remark("more_files", f"[{len(files) - LISTED_FILES} more files are in the same folder]"))
    if dropped := reply.get("files_dropped"):
        remarks.append(Remark("more_files", f"[{dropped} files were not saved: {reply['why_files_dropped']}]"))
    return remarks


def _image_remarks(reply: Json, guest_path: Callable[[Any], str]) -> list[Remark]:
    images = reply["images"]
    remarks = [Remark("image", f"[Image saved: {guest_path(image)}]") for image in images[:LISTED_IMAGES]]
    if len(images) > LISTED_IMAGES:
        remarks.append(Remark("more_images", f"[{len(images) - LISTED_IMAGES} more images are in the same folder]"))
    if reply["images_dropped"]:
        remarks.append(Remark("more_images", f"[{reply['images_dropped']} images over the limit were not saved]"))
    return remarks


def read_ending(
    reply: Json, exceeded: float | None, fate: str, memory_limit: str, mask: Masker
) -> tuple[ActionStatus, Failure | None, list[Remark]]:
    """`exceeded` is the timeout, if the action ran into it. `fate` says what became of a dead kernel's variables."""
    raised = reply.get("failure") or {}
    line, died = int(raised.get("line", 0)), reply["status"] == "died"
    frames = tuple(_frame(*row, mask=mask) for row in raised.get("frames", []))
    remarks = [Remark("traceback", mask(_traceback(frames, raised))[:MAX_TRACEBACK])] if raised else []
    ending = f"It ignored the interrupt, so the kernel was restarted. {fate}" if died else "Variables are kept."
    if reply.get("interrupted"):
        remark = Remark("interrupted", f"[{INTERRUPTED_ACTION}. {ending}]")
        return "died" if died else "error", Failure(INTERRUPTED_ACTION, line, frames=frames), [*remarks, remark]
    if exceeded is not None:
        summary = f"Timed out after {exceeded:g} s"
        return "timeout", Failure(summary, line, frames=frames), [*remarks, Remark("timeout", f"[{summary}. {ending}]")]
    if died:
        summary = _cause_of_death(reply.get("exit_code"), memory_limit)
        failure = (
            None if reply.get("exit_code") is None else Failure(summary)
        )  # A lost sandbox is not the code's fault.
        return "died", failure, [*remarks, Remark("died", f"[{summary}. {fate}]")]
    if reply["status"] == "ok":
        return "ok", None, remarks
    summary = mask(raised.get("summary") or f"Exit status {reply.get('exit_code')}")[:MAX_TRACEBACK]
    source, findings = mask(raised.get("source", ""))[:MAX_TRACEBACK], read_findings(raised.get("findings", []), mask)
    return "error", Failure(summary, line, source, tuple(f.text for f in findings), findings, frames), remarks


def _frame(file: str, line: int, function: str, source: str, *, mask: Masker) -> Frame:
    return Frame(mask(file), int(line), mask(function), mask(source))


def _traceback(frames: tuple[Frame, ...], raised: Json) -> str:
    lines = list(map(_frame_line, frames))
    if len(lines) > MAX_FRAMES:
        lines[2:-3] = [f"  ... {len(lines) - 5} more calls ..."]
    if syntax := raised.get("syntax"):
        lines.append(f"  line {syntax[0]}: {syntax[1]}")
    lines.append(raised["summary"])
    if raised.get("cause"):
        lines.append(f"(after {raised['cause']})")
    return "\n".join(["Traceback:", *lines, *(f"  - {inner}" for inner in raised.get("grouped", []))])


def _frame_line(frame: Frame) -> str:
    file = f"{frame.file}, " if frame.file else ""
    function = f", in {frame.function}" if frame.function else ""
    text, limit = f"  {file}line {frame.line}{function}: {frame.source}", MAX_FRAME_LINE
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} ... {text[-(limit // 3) :]}"


def _cause_of_death(exit_code: int | None, memory_limit: str) -> str:
    if exit_code is None:
        return "The sandbox stopped"
    if exit_code == -9:
        return f"The kernel was killed, most likely for want of memory (the limit is {memory_limit})"
    if exit_code < 0:
        name = {6: "abort", 11: "segmentation fault"}.get(-exit_code, f"signal {-exit_code}")
        return f"The kernel crashed ({name})"
    return f"The kernel exited with status {exit_code}"
