"""Recording and replaying API traffic."""
