"""Checks inside the agent, before an answer or a tool call goes out."""
