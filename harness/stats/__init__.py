"""Statistics and decisions: pure functions of scores."""
