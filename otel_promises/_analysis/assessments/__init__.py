"""What judges and people said about a run: the checks of it, and its entry into the graph of claims."""
