"""Fitting a robot's simulation to its logs."""
