"""Packages from a Python index."""
