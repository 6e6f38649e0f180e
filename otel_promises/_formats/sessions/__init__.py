"""The logs that agents keep of their own sessions. Each becomes a transcript."""
