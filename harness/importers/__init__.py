"""Reading logs that were written without the harness, and scoring the conversations in them."""
