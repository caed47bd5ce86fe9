"""The suite file, and the episodes that it stands for."""
