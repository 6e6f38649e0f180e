"""Converts files to spans and back, one module a format. `reader.read` detects the format from the content."""
