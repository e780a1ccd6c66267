"""What `rtcontrol doctor` checks, one subject a file."""
