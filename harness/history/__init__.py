"""Every recorded version of a suite's prompts, scored again and ranked."""
