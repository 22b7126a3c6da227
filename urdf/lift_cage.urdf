<?xml version="1.0"?>
<!-- A fixed 2 x 2 m cage, 2.2 m high inside and open toward +X and -X, with friction 1.
     The origin is the centre of its floor, which is 0.2 m thick. -->
<robot name="lift_cage">
  <material name="steel"><color rgba="0.6 0.63 0.68 1"/></material>
  <link name="cage">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="0"/>
      <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="2 2 0.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0 0 2.35"/><geometry><box size="2 2 0.1"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.96 -0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="-0.96 0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0.96 -0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0.96 0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0 -0.975 0.55"/><geometry><box size="1.84 0.05 0.9"/></geometry><material name="steel"/></visual>
    <visual><origin xyz="0 0.975 0.55"/><geometry><box size="1.84 0.05 0.9"/></geometry><material name="steel"/></visual>
    <collision><geometry><box size="2 2 0.2"/></geometry></collision>
    <collision><origin xyz="0 0 2.35"/><geometry><box size="2 2 0.1"/></geometry></collision>
    <collision><origin xyz="-0.96 -0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry></collision>
    <collision><origin xyz="-0.96 0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry></collision>
    <collision><origin xyz="0.96 -0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry></collision>
    <collision><origin xyz="0.96 0.96 1.2"/><geometry><box size="0.08 0.08 2.2"/></geometry></collision>
    <collision><origin xyz="0 -0.975 0.55"/><geometry><box size="1.84 0.05 0.9"/></geometry></collision>
    <collision><origin xyz="0 0.975 0.55"/><geometry><box size="1.84 0.05 0.9"/></geometry></collision>
  </link>
</robot>
