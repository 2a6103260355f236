"""PyPI and npm behind one interface."""
