<!-- A cube of 48 mm and 0.1 kg, lying on the ground. -->
<mujoco model="cube">
  <worldbody>
    <body name="cube" pos="0 0 0.024">
      <freejoint/>
      <geom name="block" type="box" size="0.024 0.024 0.024" mass="0.1" rgba="0.9 0.45 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
