"""Traces: our own, and events on OpenTelemetry's."""

from .tracer import Tracer

__all__ = ["Tracer"]
