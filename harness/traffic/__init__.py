"""The seam between an agent and the API: cassettes, matching, live calls and transcripts."""
