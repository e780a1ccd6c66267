"""Which processes a run has, the memory that they share, and their supervisor."""
