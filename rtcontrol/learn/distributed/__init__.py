"""Learning on several processes at once."""
