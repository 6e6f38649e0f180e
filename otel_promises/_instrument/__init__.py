"""What runs inside the agent. Nothing here may raise into it, block it, or grow without bound."""
