<mujoco model="brick">
  <worldbody>
    <body name="brick" pos="3 0 0.02">
      <freejoint/>
      <inertial mass="2" pos="0 0 0" diaginertia="0.01 0.02 0.025"/>
      <geom name="box" type="box" size="0.2 0.1 0.02"/>
    </body>
  </worldbody>
</mujoco>
