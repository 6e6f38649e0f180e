"""What the agent was shown: results read into facts, how each call ended, and what each tool does."""
