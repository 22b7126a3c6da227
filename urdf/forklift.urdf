<?xml version="1.0"?>
<!-- A forklift for scripting: drive it with world.kinematic and set_joints. Its wheels are for show.
     The origin is on the ground under the front axle, and it faces +X. The forks reach from x = 0.5 to 1.6 m,
     0.5 m apart. At a lift of 0 their top is 0.06 m above the ground. A positive tilt leans the mast back. -->
<robot name="forklift">
  <material name="yellow"><color rgba="0.95 0.72 0.1 1"/></material>
  <material name="black"><color rgba="0.15 0.15 0.17 1"/></material>
  <material name="steel"><color rgba="0.6 0.63 0.68 1"/></material>
  <link name="chassis">
    <inertial>
      <origin xyz="-0.8 0 0.5"/>
      <mass value="2500"/>
      <inertia ixx="340" iyy="920" izz="990" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="-0.65 0 0.5"/><geometry><box size="1.9 1 0.8"/></geometry><material name="yellow"/></visual>
    <collision><origin xyz="-0.65 0 0.5"/><geometry><box size="1.9 1 0.8"/></geometry></collision>
    <visual><origin xyz="-0.38 0 2.02"/><geometry><box size="1.2 1 0.05"/></geometry><material name="black"/></visual>
    <collision><origin xyz="-0.38 0 2.02"/><geometry><box size="1.2 1 0.05"/></geometry></collision>
    <visual><origin xyz="0.15 0.42 1.45"/><geometry><box size="0.06 0.06 1.1"/></geometry><material name="black"/></visual>
    <visual><origin xyz="0.15 -0.42 1.45"/><geometry><box size="0.06 0.06 1.1"/></geometry><material name="black"/></visual>
    <visual><origin xyz="-0.9 0.42 1.45"/><geometry><box size="0.06 0.06 1.1"/></geometry><material name="black"/></visual>
    <visual><origin xyz="-0.9 -0.42 1.45"/><geometry><box size="0.06 0.06 1.1"/></geometry><material name="black"/></visual>
    <visual><origin xyz="0 0.5 0.25" rpy="1.5708 0 0"/><geometry><cylinder radius="0.25" length="0.2"/></geometry><material name="black"/></visual>
    <visual><origin xyz="0 -0.5 0.25" rpy="1.5708 0 0"/><geometry><cylinder radius="0.25" length="0.2"/></geometry><material name="black"/></visual>
    <visual><origin xyz="-1.3 0.5 0.25" rpy="1.5708 0 0"/><geometry><cylinder radius="0.25" length="0.2"/></geometry><material name="black"/></visual>
    <visual><origin xyz="-1.3 -0.5 0.25" rpy="1.5708 0 0"/><geometry><cylinder radius="0.25" length="0.2"/></geometry><material name="black"/></visual>
  </link>
  <link name="mast">
    <inertial>
      <origin xyz="0 0 1"/>
      <mass value="200"/>
      <inertia ixx="90" iyy="80" izz="12" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.35 1"/><geometry><box size="0.08 0.1 2.2"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0.35 1"/><geometry><box size="0.08 0.1 2.2"/></geometry></collision>
    <visual><origin xyz="0 -0.35 1"/><geometry><box size="0.08 0.1 2.2"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 -0.35 1"/><geometry><box size="0.08 0.1 2.2"/></geometry></collision>
  </link>
  <link name="forks">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <origin xyz="0.3 0 0.1"/>
      <mass value="80"/>
      <inertia ixx="7" iyy="12" izz="16" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.07 0 0.17"/><geometry><box size="0.06 0.9 0.6"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0.07 0 0.17"/><geometry><box size="0.06 0.9 0.6"/></geometry></collision>
    <visual><origin xyz="0.65 0.25 -0.11"/><geometry><box size="1.1 0.12 0.04"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0.65 0.25 -0.11"/><geometry><box size="1.1 0.12 0.04"/></geometry></collision>
    <visual><origin xyz="0.65 -0.25 -0.11"/><geometry><box size="1.1 0.12 0.04"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0.65 -0.25 -0.11"/><geometry><box size="1.1 0.12 0.04"/></geometry></collision>
  </link>
  <joint name="tilt" type="revolute">
    <parent link="chassis"/><child link="mast"/><origin xyz="0.4 0 0.15"/><axis xyz="0 -1 0"/>
    <limit lower="-0.1" upper="0.2" effort="20000" velocity="0.3"/>
  </joint>
  <joint name="lift" type="prismatic">
    <parent link="mast"/><child link="forks"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="1.8" effort="20000" velocity="1"/>
  </joint>
</robot>
