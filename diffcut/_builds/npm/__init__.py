"""Packages from an npm registry."""
