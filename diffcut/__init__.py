"""Replay a stream through two builds of an SDK, cut at every point."""
