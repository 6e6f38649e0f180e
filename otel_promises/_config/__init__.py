"""Readers of the settings file and of manifests."""
