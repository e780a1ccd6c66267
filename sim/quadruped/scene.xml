<mujoco model="quadruped">
  <!-- 12 kg: a trunk of 5.2, and four legs of 1.7 with links of 0.2 m. Each servo gives up to 30 N m. -->
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <statistic center="0 0 0.2" extent="1"/>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.6 0.75 0.9" rgb2="1 1 1" width="32" height="32"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.9 0.9 0.9" rgb2="0.75 0.75 0.75" width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2"/>
  </asset>
  <default>
    <!-- The robot touches the floor, and not itself. -->
    <geom contype="1" conaffinity="0" friction="0.8" rgba="0.25 0.25 0.25 1"/>
    <joint axis="0 1 0" armature="0.01" damping="0.2"/>
    <position kp="60" kv="3" forcerange="-30 30"/>
    <default class="roll"><joint axis="1 0 0" range="-0.8 0.8"/></default>
    <default class="pitch"><joint range="-1 2.6"/></default>
    <default class="knee"><joint range="-2.7 -0.6"/></default>
    <default class="hip"><geom type="sphere" size="0.045" mass="0.6" contype="0"/></default>
    <default class="thigh"><geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.02" mass="0.85"/></default>
    <default class="shin"><geom type="capsule" fromto="0 0 0 0 0 -0.18" size="0.012" mass="0.2" contype="0"/></default>
    <default class="foot"><geom type="sphere" pos="0 0 -0.2" size="0.02" mass="0.05"/></default>
  </default>
  <worldbody>
    <light directional="true" pos="0 0 3" dir="0.3 0.5 -1"/>
    <geom name="floor" type="plane" size="0 0 0.5" material="tiles" rgba="1 1 1 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.3">
      <freejoint/>
      <camera name="chase" mode="trackcom" pos="0.5 -1.1 0.35" xyaxes="1 0.45 0 -0.15 0.33 1"/>
      <site name="imu"/>
      <geom type="box" size="0.16 0.085 0.05" mass="5.2" rgba="0.9 0.4 0.1 1"/>
      <body name="front_left_hip" pos="0.18 0.05 0">
        <joint name="front_left_roll" class="roll"/>
        <geom class="hip"/>
        <body name="front_left_thigh" pos="0 0.08 0">
          <joint name="front_left_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="front_left_shin" pos="0 0 -0.2">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.18 -0.05 0">
        <joint name="front_right_roll" class="roll"/>
        <geom class="hip"/>
        <body name="front_right_thigh" pos="0 -0.08 0">
          <joint name="front_right_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="front_right_shin" pos="0 0 -0.2">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.18 0.05 0">
        <joint name="rear_left_roll" class="roll"/>
        <geom class="hip"/>
        <body name="rear_left_thigh" pos="0 0.08 0">
          <joint name="rear_left_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="rear_left_shin" pos="0 0 -0.2">
            <joint name="rear_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.18 -0.05 0">
        <joint name="rear_right_roll" class="roll"/>
        <geom class="hip"/>
        <body name="rear_right_thigh" pos="0 -0.08 0">
          <joint name="rear_right_pitch" class="pitch"/>
          <geom class="thigh"/>
          <body name="rear_right_shin" pos="0 0 -0.2">
            <joint name="rear_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="front_left_roll" joint="front_left_roll"/>
    <position name="front_left_pitch" joint="front_left_pitch"/>
    <position name="front_left_knee" joint="front_left_knee"/>
    <position name="front_right_roll" joint="front_right_roll"/>
    <position name="front_right_pitch" joint="front_right_pitch"/>
    <position name="front_right_knee" joint="front_right_knee"/>
    <position name="rear_left_roll" joint="rear_left_roll"/>
    <position name="rear_left_pitch" joint="rear_left_pitch"/>
    <position name="rear_left_knee" joint="rear_left_knee"/>
    <position name="rear_right_roll" joint="rear_right_roll"/>
    <position name="rear_right_pitch" joint="rear_right_pitch"/>
    <position name="rear_right_knee" joint="rear_right_knee"/>
  </actuator>
  <keyframe>
    <key name="standing" qpos="0 0 0.299 1 0 0 0  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6"/>
  </keyframe>
</mujoco>
