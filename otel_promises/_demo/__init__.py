"""A shop agent with a scripted model. The analyzer knows nothing of it, and reads its traces like any other."""
