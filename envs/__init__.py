"""The workers that run inside a measured environment. Standard library only."""
