"""The nodes and their ports: the home of rclpy."""
