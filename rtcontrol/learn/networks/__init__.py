"""Actors, critics, and the layers that they are built from."""
