<mujoco model="pendulum">
  <!-- 1 kg at 0.4 m. Holding it level takes 3.9 N m, and the motor has 2. -->
  <option timestep="0.005" integrator="RK4"/>
  <statistic center="0 0 0.6" extent="1"/>
  <visual>
    <global azimuth="90" elevation="-10"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.6 0.75 0.9" rgb2="1 1 1" width="32" height="32"/>
  </asset>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="0 -2 2" dir="0 1 -1"/>
    <camera name="front" pos="0 -1.25 0.6" xyaxes="1 0 0 0 0 1" fovy="48"/>
    <geom name="floor" type="plane" size="1 1 0.1" rgba="0.85 0.85 0.85 1"/>
    <geom name="stand" type="capsule" fromto="0 0.08 0 0 0.08 0.6" size="0.015" rgba="0.4 0.4 0.4 1"/>
    <body name="arm" pos="0 0 0.6">
      <joint name="hinge" type="hinge" axis="0 1 0" damping="0.02"/>
      <geom name="rod" type="capsule" fromto="0 0 0 0 0 -0.4" size="0.01" mass="0" rgba="0.2 0.2 0.2 1"/>
      <geom name="bob" type="sphere" pos="0 0 -0.4" size="0.04" mass="1" rgba="0.9 0.4 0.1 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="hinge" joint="hinge" ctrlrange="-2 2"/>
  </actuator>
</mujoco>
