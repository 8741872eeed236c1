<mujoco model="pile">
  <!-- One of everything that a backend must handle, in one model, because MuJoCo Warp compiles for each shape of model. -->
  <option timestep="0.005" integrator="implicitfast" jacobian="sparse" iterations="20" ls_iterations="20" tolerance="1e-6"/>
  <compiler angle="radian"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1"/>
    <geom name="mound" type="ellipsoid" size="0.5 0.4 0.1" pos="1 0 0" contype="2"/>
    <body name="crate" pos="0 0 0.0495">
      <freejoint name="crate"/>
      <geom name="crate" type="box" size="0.1 0.08 0.05" mass="2" friction="0.4" conaffinity="1"/>
      <site name="corner" pos="0.1 0.08 0.05" euler="0.3 0.2 0.1"/>
    </body>
    <body name="ball" pos="1 0 0.1495">
      <freejoint name="ball"/>
      <geom name="ball" size="0.05" mass="0.5" conaffinity="3"/>
    </body>
    <body name="upper" pos="0 1 1">
      <joint name="shoulder" axis="0 1 0" range="-0.6 0.6" damping="0.1"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.3"/>
      <body name="lower" pos="0 0 -0.3">
        <joint name="elbow" axis="1 0 0" armature="0.01"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.3"/>
        <site name="tip" pos="0 0 -0.3"/>
      </body>
    </body>
    <body name="marker" mocap="true" pos="0.3 0.2 0.5">
      <site name="marker"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder" kp="10" kv="0.5"/>
    <general joint="elbow" dyntype="filter" dynprm="0.05"/>
  </actuator>
  <sensor>
    <framepos name="position" objtype="site" objname="tip" reftype="site" refname="marker"/>
    <velocimeter name="velocity" site="tip"/>
    <accelerometer name="acceleration" site="corner"/>
    <contact name="support" body2="crate" data="force" reduce="netforce"/>
  </sensor>
</mujoco>
