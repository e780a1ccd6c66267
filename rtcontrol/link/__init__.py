"""The ZeroMQ link between robots and their learner."""
