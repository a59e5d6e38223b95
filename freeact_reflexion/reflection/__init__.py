"""Reflexion: failures become critiques, critiques become lessons, and lessons earn trust."""
