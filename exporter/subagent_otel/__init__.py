"""Traces, alerts and a CI gate for Claude Code subagents."""

__version__ = "0.2.0"
