"""A policy on a server that speaks openpi's protocol."""
