<?xml version="1.0"?>
<!-- A 0.4 m cube of 5 kg with friction 0.8. The origin is its centre. -->
<robot name="crate">
  <material name="wood"><color rgba="0.85 0.6 0.25 1"/></material>
  <link name="crate">
    <contact><lateral_friction value="0.8"/></contact>
    <inertial>
      <mass value="5"/>
      <inertia ixx="0.13333" iyy="0.13333" izz="0.13333" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.4 0.4 0.4"/></geometry><material name="wood"/></visual>
    <collision><geometry><box size="0.4 0.4 0.4"/></geometry></collision>
  </link>
</robot>
