<!-- A tabletop arm of six joints with a parallel gripper. Its servos compensate for its weight, as a real arm's do. -->
<mujoco>
  <compiler angle="radian" autolimits="true"/>
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <joint armature="0.05" damping="0.5"/>
    <position inheritrange="1"/>
    <default class="link">
      <geom type="capsule" contype="0" conaffinity="0" rgba="0.85 0.85 0.88 1"/>
    </default>
    <default class="hand">
      <geom type="box" contype="2" conaffinity="1" rgba="0.2 0.22 0.26 1"/>
    </default>
  </default>
  <worldbody>
    <light pos="0.4 -0.4 1.5" dir="0 0.3 -1" castshadow="false"/>
    <geom name="table" type="plane" size="1 1 0.1" rgba="0.62 0.56 0.46 1"/>
    <camera name="side" pos="0.9 -0.26 0.33" xyaxes="0.5 0.866 0 -0.35 0.2 0.914" fovy="38"/>
    <body name="base">
      <geom class="link" type="cylinder" size="0.07 0.05" pos="0 0 0.05" rgba="0.2 0.22 0.26 1"/>
      <body name="turret" pos="0 0 0.1" gravcomp="1">
        <joint name="pan" axis="0 0 1" range="-2.8 2.8"/>
        <geom class="link" size="0.05" fromto="0 0 0 0 0 0.12" mass="1.5"/>
        <body name="upper_arm" pos="0 0 0.12" gravcomp="1">
          <joint name="shoulder" axis="0 1 0" range="-1.2 1.7"/>
          <geom class="link" size="0.04" fromto="0 0 0 0 0 0.36" mass="1.5"/>
          <body name="forearm" pos="0 0 0.36" gravcomp="1">
            <joint name="elbow" axis="0 1 0" range="-0.3 2.7"/>
            <geom class="link" size="0.032" fromto="0 0 0 0 0 0.34" mass="1"/>
            <body name="wrist" pos="0 0 0.34" gravcomp="1">
              <joint name="wrist_pitch" axis="0 1 0" range="-2.2 2.2"/>
              <geom class="link" size="0.028" fromto="0 0 0 0 0 0.04" mass="0.3"/>
              <body name="knuckle" pos="0 0 0.04" gravcomp="1">
                <joint name="wrist_roll" axis="1 0 0" range="-1.7 1.7"/>
                <geom class="link" size="0.026" fromto="0 0 0 0 0 0.03" mass="0.2"/>
                <body name="hand" pos="0 0 0.04" gravcomp="1">
                  <joint name="wrist_yaw" axis="0 0 1" range="-2.9 2.9"/>
                  <site name="flange" size="0.004" group="4"/>
                  <site name="tcp" pos="0 0 0.1" size="0.004" group="4"/>
                  <camera name="wrist" pos="-0.07 0 0.0" xyaxes="0 1 0 0.906 0 -0.423" fovy="75"/>
                  <geom class="hand" size="0.02 0.055 0.02" pos="0 0 0.02" mass="0.4"/>
                  <body name="left_finger" pos="0 0 0.04" gravcomp="1">
                    <joint name="finger" type="slide" axis="0 1 0" range="0 0.04"/>
                    <geom class="hand" size="0.011 0.005 0.036" pos="0 0.005 0.036" mass="0.03"/>
                  </body>
                  <body name="right_finger" pos="0 0 0.04" gravcomp="1">
                    <joint name="other_finger" type="slide" axis="0 -1 0" range="0 0.04"/>
                    <geom class="hand" size="0.011 0.005 0.036" pos="0 -0.005 0.036" mass="0.03"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="other_finger" joint2="finger" solref="0.008 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <actuator>
    <position joint="pan" kp="800" kv="50" forcerange="-40 40"/>
    <position joint="shoulder" kp="800" kv="50" forcerange="-40 40"/>
    <position joint="elbow" kp="600" kv="36" forcerange="-30 30"/>
    <position joint="wrist_pitch" kp="200" kv="12" forcerange="-10 10"/>
    <position joint="wrist_roll" kp="200" kv="12" forcerange="-10 10"/>
    <position joint="wrist_yaw" kp="200" kv="12" forcerange="-10 10"/>
    <position joint="finger" kp="600" kv="60" forcerange="-30 30"/>
  </actuator>
</mujoco>
