"""The robot file: its schema, its loading, and the contract that follows from it."""
