"""Spans to runs. A dialect reads one span; the assembly turns the readings of a trace into ordered steps."""
