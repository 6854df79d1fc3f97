"""Fail a build when Claude Code lost a subagent."""
