"""From messages to readings, and from readings to the state x."""
