# Only the fields that the examples read.
IMUState imu_state
MotorState[35] motor_state
