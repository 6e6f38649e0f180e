"""Checks of agents in tests and CI: the gate, its baseline, the pytest fixture and `eval`."""
