<mujoco model="arm-lift">
  <include file="../arm-reach/arm.xml"/>
  <worldbody>
    <body name="cube">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.05" rgba="0.85 0.15 0.12 1"/>
      <site name="cube" size="0.004" group="4"/>
    </body>
  </worldbody>
  <keyframe>
    <key name="home" qpos="0 0.4 1.5 1.2416 0 0 0.04 0.04  0.45 0 0.02 1 0 0 0"/>
  </keyframe>
</mujoco>
