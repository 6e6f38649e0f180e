"""The web page of `serve`: parse, call, render."""
