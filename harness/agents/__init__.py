"""The built-in agent, and the means to run a user's own."""
