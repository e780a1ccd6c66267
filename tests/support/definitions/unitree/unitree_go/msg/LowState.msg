# Only the fields that the examples read.
IMUState imu_state
MotorState[20] motor_state
