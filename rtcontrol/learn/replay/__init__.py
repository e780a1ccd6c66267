"""What an algorithm keeps of the robots' steps, and how it draws batches from that."""
