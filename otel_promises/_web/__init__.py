"""The web pages of `serve`."""
