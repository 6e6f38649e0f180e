"""The plain types that every other package passes around."""
