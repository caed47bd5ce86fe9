"""Playing a suite's episodes, here or on a cluster."""
