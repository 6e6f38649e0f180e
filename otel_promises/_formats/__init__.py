"""Bytes to spans and back, one file a format. `reader.read` tells the formats apart by content."""
