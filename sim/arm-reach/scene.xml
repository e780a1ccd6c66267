<mujoco model="arm-reach">
  <include file="arm.xml"/>
  <worldbody>
    <body name="goal" mocap="true">
      <geom size="0.02" contype="0" conaffinity="0" rgba="0.1 0.8 0.3 0.5"/>
    </body>
  </worldbody>
  <keyframe>
    <key name="home" qpos="0 0.4 1.5 1.2416 0 0 0.04 0.04"/>
  </keyframe>
</mujoco>
