<mujoco model="sliders">
  <default>
    <joint type="slide"/>
    <geom size="0.05" mass="1" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="a">
      <joint name="a_x" axis="1 0 0"/>
      <joint name="a_y" axis="0 1 0"/>
      <geom/>
      <body name="b">
        <joint name="b_x" axis="1 0 0"/>
        <joint name="b_y" axis="0 1 0"/>
        <geom/>
        <body name="c">
          <joint name="c_x" axis="1 0 0"/>
          <joint name="c_y" axis="0 1 0"/>
          <geom/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
