"""Rules and records. Nothing here does I/O."""
