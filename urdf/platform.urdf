<?xml version="1.0"?>
<!-- A fixed 2 x 2 x 0.2 m deck with friction 1. The origin is its centre. -->
<robot name="platform">
  <material name="blue"><color rgba="0.25 0.5 0.8 1"/></material>
  <link name="deck">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="0"/>
      <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="2 2 0.2"/></geometry><material name="blue"/></visual>
    <collision><geometry><box size="2 2 0.2"/></geometry></collision>
  </link>
</robot>
