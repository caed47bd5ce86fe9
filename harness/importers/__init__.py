"""Scoring traffic that was recorded without the harness."""
