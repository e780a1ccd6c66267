"""Rewards, the ends of episodes, and curricula."""
