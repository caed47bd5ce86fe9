"""Datasets: reading them, generating them, and their reference solutions."""
