<!--
  A biped in primitive shapes, with the legs of the Unitree G1. Names, dimensions, masses and joint
  ranges are those of Unitree's published URDF, g1_29dof_rev_1_0. Waist, head and arms are one rigid
  body, summed in their zero pose. x is forward and y is left.
-->
<mujoco model="g1">
  <compiler angle="radian"/>

  <default>
    <joint axis="0 1 0"/>
    <!-- Solid parts touch the ground and other things. Of each other, only the two legs meet. -->
    <geom type="capsule" contype="1" conaffinity="0" rgba="0.74 0.76 0.8 1"/>
    <default class="left">
      <geom contype="3"/>
    </default>
    <default class="right">
      <geom conaffinity="2"/>
    </default>
    <default class="trim">
      <geom contype="0"/>
      <default class="drive">
        <geom type="cylinder" size="0.05" rgba="0.16 0.17 0.19 1"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.793">
      <freejoint name="root"/>
      <inertial mass="3.813" pos="0 0 -0.076" diaginertia="0.01055 0.00931 0.00792"/>
      <geom name="hips" type="sphere" pos="0 0 -0.07" size="0.075" rgba="0.16 0.17 0.19 1"/>

      <body name="torso_link" pos="-0.0039635 0 0.044">
        <inertial mass="15.154" pos="0.0324 0 0.1500" fullinertia="0.3465 0.2521 0.2497 0 0.0424 0"/>
        <geom name="chest" fromto="0 0 0.07 0 0 0.21" size="0.095"/>
        <geom name="head" type="sphere" pos="0.01 0 0.41" size="0.07" rgba="0.16 0.17 0.19 1"/>
        <geom class="drive" fromto="0 0 -0.06 0 0 0.36" size="0.035"/>
        <geom class="drive" fromto="0 -0.15 0.248 0 0.15 0.248" size="0.045"/>
        <geom class="trim" fromto="0 0.14 0.245 0.02 0.147 0.06" size="0.036"/>
        <geom class="trim" fromto="0.02 0.147 0.055 0.24 0.149 0.05" size="0.028"/>
        <geom class="drive" type="sphere" pos="0.29 0.149 0.052" size="0.036"/>
        <geom class="trim" fromto="0 -0.14 0.245 0.02 -0.147 0.06" size="0.036"/>
        <geom class="trim" fromto="0.02 -0.147 0.055 0.24 -0.149 0.05" size="0.028"/>
        <geom class="drive" type="sphere" pos="0.29 -0.149 0.052" size="0.036"/>
      </body>

      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027" childclass="left">
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261" diaginertia="0.00181 0.00142 0.00128"/>
        <joint name="left_hip_pitch_joint" range="-2.5307 2.8798"/>
        <geom class="drive" fromto="0 0 0 0 0.07 0"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" euler="0 -0.1749 0">
          <inertial mass="1.52" pos="0.0298 -0.001 -0.0879" diaginertia="0.00238 0.00241 0.00166"/>
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671"/>
          <geom class="trim" fromto="0.01 0 -0.01 0.025 0 -0.11" size="0.05"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508" fullinertia="0.00578 0.00761 0.00315 -0.00054 -0.00239 -0.00071"/>
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576"/>
            <geom name="left_thigh" fromto="0 0 -0.01 -0.07 0 -0.165" size="0.048"/>
            <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" euler="0 0.1749 0">
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207" diaginertia="0.01133 0.01128 0.00152"/>
              <joint name="left_knee_joint" range="-0.087267 2.8798"/>
              <geom class="drive" fromto="0 -0.05 0 0 0.05 0"/>
              <geom name="left_shin" fromto="0.005 0 -0.03 0 0 -0.24" size="0.038"/>
              <body name="left_ankle_pitch_link" pos="0 0 -0.30001">
                <inertial mass="0.074" pos="-0.0073 0 0.0111" diaginertia="0.0000084 0.0000189 0.0000126"/>
                <joint name="left_ankle_pitch_joint" range="-0.87267 0.5236"/>
                <geom class="drive" fromto="0 -0.025 0 0 0.025 0" size="0.026"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" diaginertia="0.00022 0.00162 0.00167"/>
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <geom name="left_foot" type="box" pos="0.035 0 -0.025" size="0.09 0.032 0.01" rgba="0.16 0.17 0.19 1"/>
                  <site name="left_sole" pos="0.035 0 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027" childclass="right">
        <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261" diaginertia="0.00181 0.00142 0.00128"/>
        <joint name="right_hip_pitch_joint" range="-2.5307 2.8798"/>
        <geom class="drive" fromto="0 0 0 0 -0.07 0"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" euler="0 -0.1749 0">
          <inertial mass="1.52" pos="0.0298 0.001 -0.0879" diaginertia="0.00238 0.00241 0.00166"/>
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.9671 0.5236"/>
          <geom class="trim" fromto="0.01 0 -0.01 0.025 0 -0.11" size="0.05"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.0577 0.011 -0.1508" fullinertia="0.00578 0.00761 0.00315 0.00054 -0.00239 0.00071"/>
            <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576"/>
            <geom name="right_thigh" fromto="0 0 -0.01 -0.07 0 -0.165" size="0.048"/>
            <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" euler="0 0.1749 0">
              <inertial mass="1.932" pos="0.0055 -0.004 -0.1207" diaginertia="0.01133 0.01128 0.00152"/>
              <joint name="right_knee_joint" range="-0.087267 2.8798"/>
              <geom class="drive" fromto="0 -0.05 0 0 0.05 0"/>
              <geom name="right_shin" fromto="0.005 0 -0.03 0 0 -0.24" size="0.038"/>
              <body name="right_ankle_pitch_link" pos="0 0 -0.30001">
                <inertial mass="0.074" pos="-0.0073 0 0.0111" diaginertia="0.0000084 0.0000189 0.0000126"/>
                <joint name="right_ankle_pitch_joint" range="-0.87267 0.5236"/>
                <geom class="drive" fromto="0 -0.025 0 0 0.025 0" size="0.026"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" diaginertia="0.00022 0.00162 0.00167"/>
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <geom name="right_foot" type="box" pos="0.035 0 -0.025" size="0.09 0.032 0.01" rgba="0.16 0.17 0.19 1"/>
                  <site name="right_sole" pos="0.035 0 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
