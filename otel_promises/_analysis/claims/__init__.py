"""What a model step asserts: its values with the words around them, and its statements."""
