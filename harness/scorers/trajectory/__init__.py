"""Scores: pure functions of a problem and a transcript."""
