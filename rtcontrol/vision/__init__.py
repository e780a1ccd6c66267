"""Frozen networks that run on camera frames, outside the tick: pretrained encoders, and the detector of success."""
