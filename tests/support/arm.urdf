<?xml version="1.0" encoding="utf-8"?>
<!-- A base with a welded lid, and one arm. -->
<robot name="arm">
  <link name="base">
    <collision name="shell">
      <geometry><box size="0.4 0.4 0.2"/></geometry>
    </collision>
    <visual name="shell">
      <geometry><box size="0.4 0.4 0.2"/></geometry>
    </visual>
  </link>
  <joint name="weld" type="fixed">
    <parent link="base"/>
    <child link="lid"/>
  </joint>
  <link name="lid">
    <inertial>
      <mass value="2.5"/>
      <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.03" iyz="0" izz="0.04"/>
    </inertial>
  </link>
  <joint name="elbow" type="revolute">
    <origin xyz="0.1 0 0.25" rpy="0 0 0"/>
    <parent link="base"/>
    <child link="épaule"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="0.5" effort="10" velocity="3"/>
  </joint>
  <link name="épaule">
    <inertial>
      <mass value="0.5"/>
      <inertia ixx="0.001" ixy="0" ixz="0" iyy="0.002" iyz="0" izz="0.0025"/>
    </inertial>
    <collision>
      <geometry><sphere radius="0.05"/></geometry>
    </collision>
  </link>
</robot>
