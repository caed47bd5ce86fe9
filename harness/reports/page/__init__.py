"""The parts of report.html. Its templates, styles and scripts are joined into one file on writing."""
