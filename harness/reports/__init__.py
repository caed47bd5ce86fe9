"""Run folders and every way of showing them."""
