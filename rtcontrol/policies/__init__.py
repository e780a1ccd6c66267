"""Whatever proposes an action."""
