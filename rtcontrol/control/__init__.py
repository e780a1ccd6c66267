"""The state machine, the tick and the recorder, without I/O."""
