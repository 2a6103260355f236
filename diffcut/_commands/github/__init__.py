"""Posting a result to a pull request."""
