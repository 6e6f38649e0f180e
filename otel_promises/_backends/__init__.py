"""Talking to Collectors and trace back ends: receiving, pulling and publishing."""
