<mujoco model="rover">
  <!-- A round robot of 2.4 kg on two wheels and two skids, in a room of 6 m by 6 m. -->
  <option timestep="0.01" integrator="implicitfast"/>
  <statistic center="0 0 0" extent="6"/>
  <visual>
    <global azimuth="90" elevation="-65"/>
  </visual>
  <default>
    <!-- The rover's parts collide with the scenery, and neither with its own kind. -->
    <geom contype="1" conaffinity="0"/>
    <default class="wall">
      <geom type="box" contype="0" conaffinity="1" rgba="0.5 0.55 0.6 1"/>
    </default>
    <default class="pillar">
      <geom type="cylinder" size="0.2 0.25" contype="0" conaffinity="1" rgba="0.5 0.55 0.6 1"/>
    </default>
    <default class="wheel">
      <joint axis="0 1 0" armature="0.002"/>
      <geom type="sphere" size="0.05" mass="0.2" rgba="0.1 0.1 0.1 1"/>
    </default>
    <default class="skid">
      <geom type="sphere" size="0.02" mass="0" condim="1" priority="1" rgba="0.1 0.1 0.1 1"/>
    </default>
  </default>
  <worldbody>
    <light pos="0 0 8" dir="0 0 -1" directional="true"/>
    <geom name="floor" type="plane" size="3 3 0.1" contype="0" conaffinity="1" rgba="0.85 0.85 0.85 1"/>
    <geom class="wall" pos="0 3.05 0.25" size="3.1 0.05 0.25"/>
    <geom class="wall" pos="0 -3.05 0.25" size="3.1 0.05 0.25"/>
    <geom class="wall" pos="3.05 0 0.25" size="0.05 3.1 0.25"/>
    <geom class="wall" pos="-3.05 0 0.25" size="0.05 3.1 0.25"/>
    <body name="rover" pos="0 0 0.05">
      <freejoint/>
      <geom type="cylinder" size="0.16 0.025" mass="2" rgba="0.9 0.4 0.1 1"/>
      <geom class="skid" pos="0.13 0 -0.0295"/>
      <geom class="skid" pos="-0.13 0 -0.0295"/>
      <site name="nose" pos="0.12 0 0.03" size="0.025" rgba="1 1 1 1"/>
      <site name="lidar" pos="0 0 0.15" size="0.02"/>
      <body pos="0 0.11 0"><joint name="left_wheel" class="wheel"/><geom class="wheel"/></body>
      <body pos="0 -0.11 0"><joint name="right_wheel" class="wheel"/><geom class="wheel"/></body>
    </body>
    <body name="goal" mocap="true" pos="2 2 0">
      <site name="goal" type="cylinder" size="0.3 0.005" rgba="0.1 0.7 0.3 1"/>
    </body>
    <!-- These wait outside until the task places them. -->
    <body name="pillar0" mocap="true" pos="-3.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar1" mocap="true" pos="-2.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar2" mocap="true" pos="-1.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar3" mocap="true" pos="-0.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar4" mocap="true" pos="0.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar5" mocap="true" pos="1.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar6" mocap="true" pos="2.5 20 0.25"><geom class="pillar"/></body>
    <body name="pillar7" mocap="true" pos="3.5 20 0.25"><geom class="pillar"/></body>
    <body name="wall0" mocap="true" pos="-2 22 0.25"><geom class="wall" size="0.7 0.05 0.25"/></body>
    <body name="wall1" mocap="true" pos="0 22 0.25"><geom class="wall" size="0.7 0.05 0.25"/></body>
    <body name="wall2" mocap="true" pos="2 22 0.25"><geom class="wall" size="0.7 0.05 0.25"/></body>
  </worldbody>
  <actuator>
    <velocity joint="left_wheel" kv="0.2" forcerange="-0.4 0.4"/>
    <velocity joint="right_wheel" kv="0.2" forcerange="-0.4 0.4"/>
  </actuator>
</mujoco>
