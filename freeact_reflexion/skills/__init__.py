"""The skill library: read, search, check and save. The host only ever parses a skill; it never runs one."""
