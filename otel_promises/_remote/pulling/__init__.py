"""Fetching traces from Jaeger and Tempo."""
