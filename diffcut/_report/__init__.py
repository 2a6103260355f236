"""Reports. Each reads a result and nothing else."""
