"""What makes an update fast without changing its result."""
