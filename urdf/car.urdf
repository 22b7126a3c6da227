<?xml version="1.0"?>
<!-- A 1 m, 26 kg car with steered front wheels. The origin is the chassis's centre, 0.16 m above the ground. -->
<robot name="car">
  <material name="red"><color rgba="0.8 0.2 0.15 1"/></material>
  <material name="black"><color rgba="0.12 0.12 0.12 1"/></material>
  <link name="chassis">
    <contact><lateral_friction value="0.5"/></contact>
    <inertial>
      <mass value="20"/>
      <inertia ixx="0.45" iyy="1.7" izz="2.08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="1 0.5 0.14"/></geometry><material name="red"/></visual>
    <visual><origin xyz="-0.1 0 0.15"/><geometry><box size="0.45 0.44 0.16"/></geometry><material name="red"/></visual>
    <collision><geometry><box size="1 0.5 0.14"/></geometry></collision>
  </link>
  <link name="left_knuckle">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="left_steering" type="revolute">
    <parent link="chassis"/><child link="left_knuckle"/><origin xyz="0.35 0.3 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.6" upper="0.6" effort="200" velocity="5"/>
  </joint>
  <link name="front_left_tyre">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0041" iyy="0.0072" izz="0.0041" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry></collision>
  </link>
  <joint name="front_left_wheel" type="continuous">
    <parent link="left_knuckle"/><child link="front_left_tyre"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="rear_left_tyre">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0041" iyy="0.0072" izz="0.0041" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry></collision>
  </link>
  <joint name="rear_left_wheel" type="continuous">
    <parent link="chassis"/><child link="rear_left_tyre"/><origin xyz="-0.35 0.3 -0.04"/><axis xyz="0 1 0"/>
  </joint>
  <link name="right_knuckle">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="right_steering" type="revolute">
    <parent link="chassis"/><child link="right_knuckle"/><origin xyz="0.35 -0.3 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.6" upper="0.6" effort="200" velocity="5"/>
  </joint>
  <link name="front_right_tyre">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0041" iyy="0.0072" izz="0.0041" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry></collision>
  </link>
  <joint name="front_right_wheel" type="continuous">
    <parent link="right_knuckle"/><child link="front_right_tyre"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="rear_right_tyre">
    <contact><lateral_friction value="1"/></contact>
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0041" iyy="0.0072" izz="0.0041" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry><material name="black"/></visual>
    <collision><origin xyz="0 0 0" rpy="1.5707963268 0 0"/><geometry><cylinder radius="0.12" length="0.08"/></geometry></collision>
  </link>
  <joint name="rear_right_wheel" type="continuous">
    <parent link="chassis"/><child link="rear_right_tyre"/><origin xyz="-0.35 -0.3 -0.04"/><axis xyz="0 1 0"/>
  </joint>
</robot>
