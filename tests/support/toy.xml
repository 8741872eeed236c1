<mujoco model="puck">
  <worldbody>
    <body name="puck" pos="0 0 0.1">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <geom name="disc" type="cylinder" size="0.05 0.02" mass="1"/>
      <site name="centre"/>
    </body>
  </worldbody>
  <sensor>
    <velocimeter name="speed" site="centre"/>
  </sensor>
</mujoco>
