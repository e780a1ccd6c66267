"""What `rtcontrol init` reads, and the robot file and task that it writes from that."""
