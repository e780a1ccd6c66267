# Only the fields that the examples read.
float32[4] quaternion
float32[3] gyroscope
