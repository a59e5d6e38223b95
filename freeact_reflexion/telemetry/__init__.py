"""Traces of turns, for OpenTelemetry."""

from .hook import OpenTelemetryHook

__all__ = ["OpenTelemetryHook"]
