"""From a source, as the user names it, to an environment that holds it."""
