"""From an action to a command, and the messages that a command goes out as."""
