<!--
  Universal Robots UR5e, in primitive shapes. The link frames are those of its published Denavit-Hartenberg parameters,
  and the masses, torques and ranges are the published ones. Inertias are those of the shapes, which touch nothing.
  Each body's frame is the DH frame before its joint, and `flange` is the last.
-->
<mujoco model="ur5e">
  <compiler angle="degree"/>
  <default>
    <!-- The rotors' inertia and the damping are estimates: neither is published. -->
    <joint axis="0 0 1" range="-360 360" armature="0.1" damping="1" actuatorfrcrange="-150 150"/>
    <geom type="cylinder" contype="0" conaffinity="0" rgba="0.49 0.68 0.82 1"/>
    <default class="tube">
      <geom rgba="0.78 0.79 0.8 1"/>
    </default>
    <default class="wrist">
      <joint actuatorfrcrange="-28 28"/>
    </default>
  </default>
  <worldbody>
    <body name="base">
      <geom class="tube" fromto="0 0 0 0 0 0.1" size="0.07" mass="4"/>
      <body name="shoulder_link">
        <joint name="shoulder_pan_joint"/>
        <geom fromto="0 0 0.1 0 0 0.225" size="0.06" mass="3.761"/>
        <body name="upper_arm_link" pos="0 0 0.1625" euler="90 0 0">
          <joint name="shoulder_lift_joint"/>
          <geom fromto="0 0 0.06 0 0 0.2" size="0.06" mass="3.2"/>
          <geom class="tube" fromto="0 0 0.138 -0.425 0 0.138" size="0.045" mass="1.658"/>
          <geom fromto="-0.425 0 0.065 -0.425 0 0.2" size="0.06" mass="3.2"/>
          <body name="forearm_link" pos="-0.425 0 0">
            <joint name="elbow_joint" range="-180 180"/>
            <geom fromto="0 0 -0.04 0 0 0.065" size="0.055" mass="0.8"/>
            <geom class="tube" fromto="0 0 0.007 -0.3922 0 0.007" size="0.036" mass="0.846"/>
            <geom fromto="-0.3922 0 -0.05 -0.3922 0 0.06" size="0.04" mass="1.2"/>
            <body name="wrist_1_link" pos="-0.3922 0 0" childclass="wrist">
              <joint name="wrist_1_joint"/>
              <geom class="tube" fromto="0 0 0.06 0 0 0.11" size="0.038" mass="0.17"/>
              <geom fromto="0 0.057 0.1333 0 -0.054 0.1333" size="0.04" mass="1.2"/>
              <body name="wrist_2_link" pos="0 0 0.1333" euler="90 0 0">
                <joint name="wrist_2_joint"/>
                <geom class="tube" fromto="0 0 0.054 0 0 0.08" size="0.038" mass="0.1"/>
                <geom fromto="0 -0.057 0.0997 0 0.052 0.0997" size="0.04" mass="1.2"/>
                <body name="wrist_3_link" pos="0 0 0.0997" euler="-90 0 0">
                  <joint name="wrist_3_joint"/>
                  <geom class="tube" fromto="0 0 0.052 0 0 0.0996" size="0.038" mass="0.365"/>
                  <body name="flange" pos="0 0 0.0996"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
