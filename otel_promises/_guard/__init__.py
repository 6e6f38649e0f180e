"""The same analysis, used before an answer ships: in the agent, in tests and in CI."""
