"""Talking to a model's server: protocols, the client, errors, retries and prices."""
