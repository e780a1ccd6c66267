"""Gentle test motions, for `record --excite`."""
