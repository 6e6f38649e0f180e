"""A pure function from a run to its diagnosis: `analyze.analyze`. No I/O, no clock, no attribute names."""
