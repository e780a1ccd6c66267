# Only the fields that the examples read.
float32 q
float32 dq
