<!--
  Franka Emika Panda with its hand, in primitive shapes. Link frames, joint limits and inertias are the published ones.
  The shapes are for looking only: what can touch a part is given to the part-contact kernel.
  The fingers have no joints, because a grasp is rigid; a task sets them to its width.
-->
<mujoco model="franka">
  <compiler angle="radian"/>
  <default>
    <!-- The damping stills the elbow, which the fingertip's springs leave free. -->
    <joint axis="0 0 1" armature="0.1" damping="1"/>
    <geom contype="0" conaffinity="0" density="0" rgba="0.93 0.93 0.94 1"/>
    <site size="0.002" group="4"/>
    <default class="dark">
      <geom rgba="0.18 0.19 0.21 1"/>
    </default>
  </default>
  <worldbody>
    <body name="panda_link0">
      <inertial pos="-0.041018 -0.00014 0.049974" mass="0.629769" diaginertia="0.00315 0.00388 0.004285"/>
      <geom type="cylinder" fromto="-0.01 0 0 -0.01 0 0.14" size="0.08"/>
      <body name="panda_link1" pos="0 0 0.333">
        <joint name="panda_joint1" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
        <inertial pos="0.003875 0.002081 -0.04762" mass="4.970684" fullinertia="0.70337 0.70661 0.009117 -0.000139 0.006772 0.019169"/>
        <geom type="capsule" fromto="0 0 -0.17 0 -0.02 0" size="0.06"/>
        <body name="panda_link2" quat="1 -1 0 0">
          <joint name="panda_joint2" range="-1.7628 1.7628" actuatorfrcrange="-87 87"/>
          <inertial pos="-0.003141 -0.02872 0.003495" mass="0.646926" fullinertia="0.007962 0.02811 0.025995 -0.003925 0.010254 0.000704"/>
          <geom class="dark" type="cylinder" size="0.055 0.09"/>
          <body name="panda_link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="panda_joint3" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
            <inertial pos="0.027518 0.039252 -0.066502" mass="3.228604" fullinertia="0.037242 0.036155 0.01083 -0.004761 -0.011396 -0.012805"/>
            <geom type="capsule" fromto="0 0 -0.28 0 0 -0.05" size="0.057"/>
            <body name="panda_link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="panda_joint4" range="-3.0718 -0.0698" actuatorfrcrange="-87 87"/>
              <inertial pos="-0.05317 0.104419 0.027454" mass="3.587895" fullinertia="0.025853 0.019552 0.028323 0.007796 -0.001332 0.008641"/>
              <geom class="dark" type="cylinder" size="0.055 0.08"/>
              <body name="panda_link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="panda_joint5" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                <inertial pos="-0.011953 0.041065 -0.038437" mass="1.225946" fullinertia="0.035549 0.029474 0.008627 -0.002117 -0.004037 0.000229"/>
                <geom type="capsule" fromto="0 0 -0.33 0 0.02 -0.02" size="0.05"/>
                <body name="panda_link6" quat="1 1 0 0">
                  <joint name="panda_joint6" range="-0.0175 3.7525" actuatorfrcrange="-12 12"/>
                  <inertial pos="0.060149 -0.014117 -0.010517" mass="1.666555" fullinertia="0.001964 0.004354 0.005433 0.000109 -0.001158 0.000341"/>
                  <geom class="dark" type="cylinder" size="0.047 0.07"/>
                  <body name="panda_link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="panda_joint7" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                    <inertial pos="0.010517 -0.004252 0.061597" mass="0.735522" fullinertia="0.012516 0.010027 0.004815 -0.000428 -0.001196 -0.000741"/>
                    <geom type="cylinder" fromto="0 0 -0.06 0 0 0.107" size="0.044"/>
                    <body name="panda_hand" pos="0 0 0.107" euler="0 0 -0.7853981634">
                      <inertial pos="-0.01 0 0.03" mass="0.73" diaginertia="0.001 0.0025 0.0017"/>
                      <geom type="box" pos="0 0 0.033" size="0.0315 0.102 0.033"/>
                      <site name="fingertip" pos="0 0 0.1034"/>
                      <body name="panda_leftfinger" pos="0 0 0.0584">
                        <inertial pos="0 0.0114 0.0231" mass="0.0297" diaginertia="7.552e-6 7.159e-6 2.352e-6"/>
                        <geom class="dark" type="box" pos="0 0.01425 0.027" size="0.0105 0.01425 0.027"/>
                      </body>
                      <body name="panda_rightfinger" pos="0 0 0.0584" quat="0 0 0 1">
                        <inertial pos="0 0.0114 0.0231" mass="0.0297" diaginertia="7.552e-6 7.159e-6 2.352e-6"/>
                        <geom class="dark" type="box" pos="0 0.01425 0.027" size="0.0105 0.01425 0.027"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <sensor>
    <!-- The wrist's load, in the fingertip's frame. -->
    <force name="wrist_force" site="fingertip"/>
    <torque name="wrist_torque" site="fingertip"/>
  </sensor>
</mujoco>
