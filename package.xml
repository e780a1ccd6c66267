<?xml version="1.0"?>
<package format="3">
  <name>rtcontrol</name>
  <version>0.1.0</version>
  <description>Real-time robot learning and control on ROS 2</description>
  <maintainer email="maintainers@rtcontrol.example">The rtcontrol contributors</maintainer>
  <license>MIT</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>control_msgs</exec_depend>
  <exec_depend>controller_manager_msgs</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>

  <!-- pip installs the rest of setup.py's: rosdep has no key for mcap or onnx, and the others' are too old.
       ONNX Runtime's key runs pip on the system, which is refused, or brings a numpy 2 that breaks ROS. -->
  <exec_depend>python3-defusedxml</exec_depend>
  <exec_depend>python3-msgpack</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>python3-zmq</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
