<?xml version="1.0"?>
<!-- A 1 x 1 m pallet of 20 kg with friction 0.6, open to forks along X. The origin is the middle of its
     underside. Its board is 0.1 to 0.14 m above that. -->
<robot name="pallet">
  <material name="pine"><color rgba="0.76 0.62 0.42 1"/></material>
  <link name="pallet">
    <contact><lateral_friction value="0.6"/></contact>
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="20"/>
      <inertia ixx="2.2" iyy="1.7" izz="3.9" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.12"/><geometry><box size="1 1 0.04"/></geometry><material name="pine"/></visual>
    <collision><origin xyz="0 0 0.12"/><geometry><box size="1 1 0.04"/></geometry></collision>
    <visual><origin xyz="0 -0.45 0.05"/><geometry><box size="1 0.1 0.1"/></geometry><material name="pine"/></visual>
    <collision><origin xyz="0 -0.45 0.05"/><geometry><box size="1 0.1 0.1"/></geometry></collision>
    <visual><origin xyz="0 0 0.05"/><geometry><box size="1 0.1 0.1"/></geometry><material name="pine"/></visual>
    <collision><origin xyz="0 0 0.05"/><geometry><box size="1 0.1 0.1"/></geometry></collision>
    <visual><origin xyz="0 0.45 0.05"/><geometry><box size="1 0.1 0.1"/></geometry><material name="pine"/></visual>
    <collision><origin xyz="0 0.45 0.05"/><geometry><box size="1 0.1 0.1"/></geometry></collision>
  </link>
</robot>
