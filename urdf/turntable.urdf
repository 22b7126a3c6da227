<?xml version="1.0"?>
<!-- A fixed disc of radius 2 m, 0.2 m thick, with friction 1. The origin is its centre. -->
<robot name="turntable">
  <material name="steel"><color rgba="0.6 0.63 0.68 1"/></material>
  <material name="red"><color rgba="0.8 0.2 0.15 1"/></material>
  <link name="disc">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="0"/>
      <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><cylinder radius="2" length="0.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="1 0 0.1"/><geometry><box size="1.9 0.1 0.002"/></geometry><material name="red"/></visual>
    <collision><geometry><cylinder radius="2" length="0.2"/></geometry></collision>
  </link>
</robot>
