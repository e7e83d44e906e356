<robot name="allegro_hand_right">
  <link name="palm_link">
    </link>
  <link name="link_0.0">
    </link>
  <joint name="joint_0.0" type="revolute">
    <axis xyz="0 0 1" />
    <limit effort="15" lower="-0.47" upper="0.47" velocity="7" />
    <parent link="palm_link" />
    <child link="link_0.0" />
    <origin rpy="-0.08726646255 0 0" xyz="0 0.0435 -0.001542" />
    <dynamics damping="3" friction="10" />
  </joint>
  <link name="link_1.0">
    </link>
  <joint name="joint_1.0" type="revolute">
    <limit effort="15" lower="-0.196" upper="1.61" velocity="7" />
    <axis xyz="0 1 0" />
    <parent link="link_0.0" />
    <child link="link_1.0" />
    <origin xyz="0 0 0.0164" />
    <dynamics damping="3" friction="5" />
  </joint>
  <link name="link_2.0">
    </link>
  <joint name="joint_2.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.174" upper="1.709" velocity="7" />
    <parent link="link_1.0" />
    <child link="link_2.0" />
    <origin xyz="0 0 0.054" />
    <dynamics damping="8" friction="10" />
  </joint>
  <link name="link_3.0">
    </link>
  <joint name="joint_3.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.227" upper="1.618" velocity="7" />
    <parent link="link_2.0" />
    <child link="link_3.0" />
    <origin xyz="0 0 0.0384" />
    <dynamics damping="10" friction="12" />
  </joint>
  <link name="link_3.0_tip">
    </link>
  <joint name="joint_3.0_tip" type="fixed">
    <parent link="link_3.0" />
    <child link="link_3.0_tip" />
    <origin rpy="0 0 0" xyz="0 0 0.0267" />
  </joint>
  <link name="link_4.0">
    </link>
  <joint name="joint_4.0" type="revolute">
    <axis xyz="0 0 1" />
    <limit effort="15" lower="-0.47" upper="0.47" velocity="7" />
    <parent link="palm_link" />
    <child link="link_4.0" />
    <origin rpy="0.0 0 0" xyz="0 0 0.0007" />
    <dynamics damping="3" friction="10" />
  </joint>
  <link name="link_5.0">
    </link>
  <joint name="joint_5.0" type="revolute">
    <limit effort="15" lower="-0.196" upper="1.61" velocity="7" />
    <axis xyz="0 1 0" />
    <parent link="link_4.0" />
    <child link="link_5.0" />
    <origin xyz="0 0 0.0164" />
    <dynamics damping="3" friction="5" />
  </joint>
  <link name="link_6.0">
    </link>
  <joint name="joint_6.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.174" upper="1.709" velocity="7" />
    <parent link="link_5.0" />
    <child link="link_6.0" />
    <origin xyz="0 0 0.054" />
    <dynamics damping="8" friction="10" />
  </joint>
  <link name="link_7.0">
    </link>
  <joint name="joint_7.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.227" upper="1.618" velocity="7" />
    <parent link="link_6.0" />
    <child link="link_7.0" />
    <origin xyz="0 0 0.0384" />
    <dynamics damping="10" friction="12" />
  </joint>
  <link name="link_7.0_tip">
    </link>
  <joint name="joint_7.0_tip" type="fixed">
    <parent link="link_7.0" />
    <child link="link_7.0_tip" />
    <origin rpy="0 0 0" xyz="0 0 0.0267" />
  </joint>
  <link name="link_8.0">
    </link>
  <joint name="joint_8.0" type="revolute">
    <axis xyz="0 0 1" />
    <limit effort="15" lower="-0.47" upper="0.47" velocity="7" />
    <parent link="palm_link" />
    <child link="link_8.0" />
    <origin rpy="0.08726646255 0 0" xyz="0 -0.0435 -0.001542" />
    <dynamics damping="3" friction="10" />
  </joint>
  <link name="link_9.0">
    </link>
  <joint name="joint_9.0" type="revolute">
    <limit effort="15" lower="-0.196" upper="1.61" velocity="7" />
    <axis xyz="0 1 0" />
    <parent link="link_8.0" />
    <child link="link_9.0" />
    <origin xyz="0 0 0.0164" />
    <dynamics damping="3" friction="5" />
  </joint>
  <link name="link_10.0">
    </link>
  <joint name="joint_10.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.174" upper="1.709" velocity="7" />
    <parent link="link_9.0" />
    <child link="link_10.0" />
    <origin xyz="0 0 0.054" />
    <dynamics damping="8" friction="10" />
  </joint>
  <link name="link_11.0">
    </link>
  <joint name="joint_11.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.227" upper="1.618" velocity="7" />
    <parent link="link_10.0" />
    <child link="link_11.0" />
    <origin xyz="0 0 0.0384" />
    <dynamics damping="10" friction="12" />
  </joint>
  <link name="link_11.0_tip">
    </link>
  <joint name="joint_11.0_tip" type="fixed">
    <parent link="link_11.0" />
    <child link="link_11.0_tip" />
    <origin rpy="0 0 0" xyz="0 0 0.0267" />
  </joint>
  <link name="link_12.0">
    </link>
  <joint name="joint_12.0" type="revolute">
    <axis xyz="-1 0 0" />
    <limit effort="15" lower="0.263" upper="1.396" velocity="7" />
    <parent link="palm_link" />
    <child link="link_12.0" />
    <origin rpy="0 -1.65806278845 -1.5707963259" xyz="-0.0182 0.019333 -0.045987" />
    <dynamics damping="3" friction="10" />
  </joint>
  <link name="link_13.0">
    </link>
  <joint name="joint_13.0" type="revolute">
    <axis xyz="0 0 1" />
    <limit effort="15" lower="-0.105" upper="1.163" velocity="7" />
    <parent link="link_12.0" />
    <child link="link_13.0" />
    <origin xyz="-0.027 0.005 0.0399" />
    <dynamics damping="3" friction="5" />
  </joint>
  <link name="link_14.0">
    </link>
  <joint name="joint_14.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.189" upper="1.644" velocity="7" />
    <parent link="link_13.0" />
    <child link="link_14.0" />
    <origin xyz="0 0 0.0177" />
    <dynamics damping="3" friction="10" />
  </joint>
  <link name="link_15.0">
    </link>
  <joint name="joint_15.0" type="revolute">
    <axis xyz="0 1 0" />
    <limit effort="15" lower="-0.162" upper="1.719" velocity="7" />
    <parent link="link_14.0" />
    <child link="link_15.0" />
    <origin xyz="0 0 0.0514" />
    <dynamics damping="3" friction="12" />
  </joint>
  <link name="link_15.0_tip">
    </link>
  <joint name="joint_15.0_tip" type="fixed">
    <parent link="link_15.0" />
    <child link="link_15.0_tip" />
    <origin rpy="0 0 0" xyz="0 0 0.0423" />
  </joint>
  <link name="wrist" />
  <joint name="wrist_joint" type="fixed">
    <parent link="palm_link" />
    <child link="wrist" />
    <origin xyz="0 -0.008 -0.098" />
  </joint>
</robot>