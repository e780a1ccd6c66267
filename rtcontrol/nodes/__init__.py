"""The processes of the graph: the home of rclpy."""
