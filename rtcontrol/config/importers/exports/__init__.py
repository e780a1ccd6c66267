"""A robot file from what another trainer exported. `formats/` has a reader for each trainer."""
