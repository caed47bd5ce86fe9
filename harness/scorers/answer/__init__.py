"""Finding the answer that a reply commits to, and comparing it with the right one."""
