"""What a robot is: its file, sensors, observations, actions, tasks and steps."""
