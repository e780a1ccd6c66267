"""The tick, safety and policy runtimes, without I/O."""
