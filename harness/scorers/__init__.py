"""Scoring an episode: its answer, and the tool calls that led to it."""
