"""Runs on disk: reading, merging and writing them."""
