"""Looking for a better prompt on the tuning problems, and testing it once on the held-out ones."""
