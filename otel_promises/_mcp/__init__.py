"""The store as tools for a coding assistant, on the official MCP SDK."""
