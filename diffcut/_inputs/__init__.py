"""The files that users write or record: probes and streams."""
