"""The terminal program: commands, chat and rendering. It only wires the library together."""
