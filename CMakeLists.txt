cmake_minimum_required(VERSION 3.16)
project(ipnet_ros)

option(IPNET_ROS_MESSAGES_ONLY "Leave out the Python modules, which an editable install provides" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Grip.msg msg/GripArray.msg msg/Hand.msg msg/HandArray.msg msg/HeldBox.msg msg/HeldBoxArray.msg
  DEPENDENCIES geometry_msgs std_msgs)

if(NOT IPNET_ROS_MESSAGES_ONLY)
  # rosidl has already installed a Python package of this name, so ours goes into the same folder, after it.
  ament_get_python_install_dir(site_packages)
  set(package ${site_packages}/${PROJECT_NAME})
  # The links in assets/ would dangle once installed, so their targets take their place.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${package}
    PATTERN "__pycache__" EXCLUDE PATTERN "assets/msg" EXCLUDE PATTERN "assets/cameras.yaml" EXCLUDE)
  install(DIRECTORY msg DESTINATION ${package}/assets)
  install(FILES config/cameras.yaml DESTINATION ${package}/assets)

  foreach(program hand_pose_node simulated_camera_node simulated_robot_node teleop_node ipnet)
    install(PROGRAMS scripts/run DESTINATION lib/${PROJECT_NAME} RENAME ${program})
  endforeach()
  install(PROGRAMS scripts/install_dependencies DESTINATION lib/${PROJECT_NAME})
  install(FILES LICENSE DESTINATION share/${PROJECT_NAME})
  install(DIRECTORY config examples launch requirements DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
