"""The loopback server and the workers that run a probe against it."""
