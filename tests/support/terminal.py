"""A real pseudo-terminal, read through a terminal emulator."""

import contextlib
import os

import pexpect
import pyte
import pytest

from . import wait_until


class Terminal:
    def __init__(self, command, columns=80, **variables):
        self.screen = pyte.HistoryScreen(columns, 24, history=5000)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        env |= {"TERM": "xterm-256color", **variables}
        self.process = pexpect.spawn(command[0], command[1:], dimensions=(24, columns), env=env)
        self.screen.write_process_input = self.process.send

    @property
    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while data := self.process.read_nonblocking(2**16, 0):
                self.raw += data
                self.stream.feed(data)
        gone = ("".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top)
        return "\n".join(line.rstrip() for line in (*gone, *self.screen.display)).rstrip()

    def sees(self, text, count=1):
        try:
            wait_until(lambda: self.text.count(text) >= count)
        except AssertionError:
            pytest.fail(f"{text!r} is not in:\n{self.text}")

    def at_prompt(self):
        wait_until(lambda: self.text and self.screen.display[self.screen.cursor.y].rstrip() == ">")

    def say(self, text, answer):
        self.at_prompt()
        count = self.text.count(answer) + 1
        self.process.send(text + "\r")
        self.sees(answer, count)

    def rewrap(self, columns):
        """Resize as tmux and most terminals do: rows that no longer fit are wrapped, where pyte would cut them."""
        assert self.text
        rows, cursor = [line.rstrip() for line in self.screen.display], self.screen.cursor
        wrapped = [[row[x : x + columns] for x in range(0, len(row) or 1, columns)] for row in rows[:-1]]
        y, x = sum(map(len, wrapped[: cursor.y])) + cursor.x // columns, cursor.x % columns
        self.screen.resize(columns=columns)
        self.screen.erase_in_display(2)
        for number, row in enumerate([row for parts in wrapped for row in parts][: len(rows)], 1):
            self.stream.feed(f"\x1b[{number};1H{row}".encode())
        self.screen.cursor_position(y + 1, x + 1)
        self.process.setwinsize(len(rows), columns)
