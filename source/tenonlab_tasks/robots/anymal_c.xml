<!--
  ANYmal C in primitive shapes. Names, dimensions and masses are those of ANYbotics' published URDF,
  with the links that are welded together summed. x is forward and y is left.
-->
<mujoco model="anymal_c">
  <compiler angle="radian"/>

  <default>
    <joint axis="0 1 0" range="-9.4248 9.4248"/>
    <!-- Trim, which touches nothing. -->
    <geom contype="0" conaffinity="0" rgba="0.16 0.17 0.19 1"/>
    <default class="drive">
      <geom type="cylinder" size="0.055" rgba="0.62 0.64 0.67 1"/>
    </default>
    <default class="knee">
      <geom type="capsule" size="0.03"/>
    </default>
    <!-- Solid parts touch the ground and other things, but not each other. -->
    <default class="solid">
      <geom type="capsule" contype="1"/>
      <default class="shell">
        <geom size="0.09" rgba="0.78 0.13 0.11 1"/>
      </default>
      <default class="thigh">
        <geom size="0.045" rgba="0.78 0.13 0.11 1"/>
      </default>
      <default class="shank">
        <geom size="0.0175"/>
      </default>
      <default class="foot">
        <geom type="sphere" size="0.03" pos="0 0 0.0225" rgba="0.05 0.05 0.05 1"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.6">
      <freejoint name="root"/>
      <inertial mass="26.3732" pos="-0.0178 0 0.0085" fullinertia="0.2167 1.7852 1.8337 0.0092 0.0589 0"/>
      <geom name="left_flank" class="shell" fromto="-0.22 0.07 0 0.22 0.07 0"/>
      <geom name="right_flank" class="shell" fromto="-0.22 -0.07 0 0.22 -0.07 0"/>
      <geom name="spine" class="solid" type="box" size="0.45 0.06 0.091"/>
      <geom name="face" class="shell" fromto="0.44 -0.07 0 0.44 0.07 0" size="0.085"/>
      <geom name="tail" class="shell" fromto="-0.44 -0.07 0 -0.44 0.07 0" size="0.085"/>
      <geom name="camera" type="capsule" fromto="0.51 -0.05 0.02 0.51 0.05 0.02" size="0.022"/>
      <geom name="lidar" class="drive" fromto="-0.364 0 0.08 -0.364 0 0.19"/>

      <body name="LF_HIP" pos="0.2999 0.104 0">
        <inertial mass="2.781" pos="0.0567 0.0174 -0.0005" diaginertia="0.0033 0.0049 0.0058"/>
        <joint name="LF_HAA" axis="1 0 0" range="-0.72 0.49"/>
        <geom class="drive" fromto="0.0599 -0.04 0 0.0599 0.08 0"/>
        <body name="LF_THIGH" pos="0.0599 0.08381 0">
          <inertial mass="3.071" pos="0 0.0308 -0.2457" fullinertia="0.0299 0.0296 0.0049 0 0 0.0041"/>
          <joint name="LF_HFE"/>
          <geom name="LF_thigh" class="thigh" fromto="0 0.04 0 0 0.04 -0.285"/>
          <geom class="drive" fromto="0 -0.04 -0.285 0 0.095 -0.285"/>
          <body name="LF_SHANK" pos="0 0.1003 -0.285">
            <inertial mass="0.3384" pos="0.0345 0.0069 0.001" diaginertia="0.0003 0.0011 0.0009"/>
            <joint name="LF_KFE"/>
            <geom class="knee" fromto="0 0.01305 0 0.08 0.01305 -0.015"/>
            <geom name="LF_shank" class="shank" fromto="0.08795 0.01305 -0.02 0.08795 0.01305 -0.29"/>
            <body name="LF_FOOT" pos="0.08795 0.01305 -0.33797">
              <inertial mass="0.25" pos="0.0095 -0.0095 0.1468" diaginertia="0.0032 0.0032 0.0001"/>
              <geom name="LF_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="RF_HIP" pos="0.2999 -0.104 0">
        <inertial mass="2.781" pos="0.0567 -0.0174 -0.0005" diaginertia="0.0033 0.0049 0.0058"/>
        <joint name="RF_HAA" axis="1 0 0" range="-0.49 0.72"/>
        <geom class="drive" fromto="0.0599 0.04 0 0.0599 -0.08 0"/>
        <body name="RF_THIGH" pos="0.0599 -0.08381 0">
          <inertial mass="3.071" pos="0 -0.0308 -0.2457" fullinertia="0.0299 0.0296 0.0049 0 0 -0.0041"/>
          <joint name="RF_HFE"/>
          <geom name="RF_thigh" class="thigh" fromto="0 -0.04 0 0 -0.04 -0.285"/>
          <geom class="drive" fromto="0 0.04 -0.285 0 -0.095 -0.285"/>
          <body name="RF_SHANK" pos="0 -0.1003 -0.285">
            <inertial mass="0.3384" pos="0.0345 -0.0069 0.001" diaginertia="0.0003 0.0011 0.0009"/>
            <joint name="RF_KFE"/>
            <geom class="knee" fromto="0 -0.01305 0 0.08 -0.01305 -0.015"/>
            <geom name="RF_shank" class="shank" fromto="0.08795 -0.01305 -0.02 0.08795 -0.01305 -0.29"/>
            <body name="RF_FOOT" pos="0.08795 -0.01305 -0.33797">
              <inertial mass="0.25" pos="0.0095 0.0095 0.1468" diaginertia="0.0032 0.0032 0.0001"/>
              <geom name="RF_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="LH_HIP" pos="-0.2999 0.104 0">
        <inertial mass="2.781" pos="-0.0567 0.0174 -0.0005" diaginertia="0.0033 0.0049 0.0058"/>
        <joint name="LH_HAA" axis="1 0 0" range="-0.72 0.49"/>
        <geom class="drive" fromto="-0.0599 -0.04 0 -0.0599 0.08 0"/>
        <body name="LH_THIGH" pos="-0.0599 0.08381 0">
          <inertial mass="3.071" pos="0 0.0308 -0.2457" fullinertia="0.0299 0.0296 0.0049 0 0 0.0041"/>
          <joint name="LH_HFE"/>
          <geom name="LH_thigh" class="thigh" fromto="0 0.04 0 0 0.04 -0.285"/>
          <geom class="drive" fromto="0 -0.04 -0.285 0 0.095 -0.285"/>
          <body name="LH_SHANK" pos="0 0.1003 -0.285">
            <inertial mass="0.3384" pos="-0.0345 0.0069 0.001" diaginertia="0.0003 0.0011 0.0009"/>
            <joint name="LH_KFE"/>
            <geom class="knee" fromto="0 0.01305 0 -0.08 0.01305 -0.015"/>
            <geom name="LH_shank" class="shank" fromto="-0.08795 0.01305 -0.02 -0.08795 0.01305 -0.29"/>
            <body name="LH_FOOT" pos="-0.08795 0.01305 -0.33797">
              <inertial mass="0.25" pos="-0.0095 -0.0095 0.1468" diaginertia="0.0032 0.0032 0.0001"/>
              <geom name="LH_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>

      <body name="RH_HIP" pos="-0.2999 -0.104 0">
        <inertial mass="2.781" pos="-0.0567 -0.0174 -0.0005" diaginertia="0.0033 0.0049 0.0058"/>
        <joint name="RH_HAA" axis="1 0 0" range="-0.49 0.72"/>
        <geom class="drive" fromto="-0.0599 0.04 0 -0.0599 -0.08 0"/>
        <body name="RH_THIGH" pos="-0.0599 -0.08381 0">
          <inertial mass="3.071" pos="0 -0.0308 -0.2457" fullinertia="0.0299 0.0296 0.0049 0 0 -0.0041"/>
          <joint name="RH_HFE"/>
          <geom name="RH_thigh" class="thigh" fromto="0 -0.04 0 0 -0.04 -0.285"/>
          <geom class="drive" fromto="0 0.04 -0.285 0 -0.095 -0.285"/>
          <body name="RH_SHANK" pos="0 -0.1003 -0.285">
            <inertial mass="0.3384" pos="-0.0345 -0.0069 0.001" diaginertia="0.0003 0.0011 0.0009"/>
            <joint name="RH_KFE"/>
            <geom class="knee" fromto="0 -0.01305 0 -0.08 -0.01305 -0.015"/>
            <geom name="RH_shank" class="shank" fromto="-0.08795 -0.01305 -0.02 -0.08795 -0.01305 -0.29"/>
            <body name="RH_FOOT" pos="-0.08795 -0.01305 -0.33797">
              <inertial mass="0.25" pos="-0.0095 0.0095 0.1468" diaginertia="0.0032 0.0032 0.0001"/>
              <geom name="RH_foot" class="foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
