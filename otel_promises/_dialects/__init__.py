"""Converts spans to runs. A dialect reads one span in one convention; `assembly` orders the results into steps."""
