"""Back ends that the user named: pulling traces from Jaeger and Tempo, and publishing verdicts."""
