"""The types that every other package passes around. Functions over them are in `_queries.py`."""
