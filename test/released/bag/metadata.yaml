rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    ipnet: '{"version": "0.1.0", "device": "cpu", "weights": {"kind": "ipnet", "samples_seen":
      3151872, "checksum": "d142f46f134833b9", "training": {"network": "ipnet", "batch_size":
      128, "rate": 0.0004, "weight_decay": 0.05, "optimiser": "muon", "paper_loss":
      false, "warmup_steps": 100, "decay": true, "seed": 0, "drop_at": 1.0, "backbone_rate_share":
      1.0, "dataset": "", "setup": "", "validation": {"loss": 0.5192030668258667,
      "image_mm": 11.61216926574707, "stage1_mm": 10.581913948059082, "stage2_mm":
      9.946237564086914, "mesh_mm": 9.530220985412598, "expected_mm": 10.139979362487793,
      "presence_accuracy": 0.9921875, "side_accuracy": 0.9784301519393921}}}, "second_weights":
      {"kind": "keypoint_transformer", "samples_seen": 1084416, "checksum": "733e3c19bcd5f313",
      "training": {"network": "keypoint_transformer", "batch_size": 128, "rate": 0.002,
      "weight_decay": 0.05, "optimiser": "muon", "paper_loss": false, "warmup_steps":
      100, "decay": true, "seed": 0, "drop_at": 1.0, "backbone_rate_share": 1.0, "dataset":
      "", "setup": "", "validation": {"loss": 114.3171615600586, "relative_mm": 22.525493621826172,
      "mrrpe_mm": 27.69400405883789, "presence_accuracy": 0.972412109375, "votes_mm":
      20.051755905151367, "one_hand_mm": 13.83652400970459, "two_hands_mm": 20.021394729614258,
      "expected_mm": 19.018787384033203, "corners_mm": 34.15060806274414, "best_corners_mm":
      11.950845718383789}}}, "detector_weights": {"kind": "detector", "samples_seen":
      1016000, "checksum": "2eb02776e1e7d6d0", "training": {"network": "detector",
      "batch_size": 64, "rate": 0.004, "weight_decay": 0.05, "optimiser": "muon",
      "paper_loss": false, "warmup_steps": 100, "decay": true, "seed": 0, "drop_at":
      1.0, "backbone_rate_share": 1.0, "dataset": "", "setup": "", "validation": {"loss":
      1.5888615846633911, "focal": 0.4216800034046173, "offset": 0.741871178150177,
      "depth": 0.16447041928768158, "direction": 0.37884998321533203, "side_accuracy":
      0.7229527831077576}}}, "options": {"max_hands": 2, "device": "cpu", "estimator":
      "auto", "object": "", "weights": "", "detector_weights": "", "smoothing": true,
      "mano_path": "", "side": "any", "workspace": [], "excluded": []}, "lag_free_smoothing":
      false, "input": {"path": "take", "source": "*.png", "options": {"fps": 30.0,
      "pattern": null, "topic": null, "camera_info_topic": null, "camera_info": null,
      "rectified": false, "depth_scale": 0.001}}, "result": {"frames": 2, "frames_with_hands":
      2, "seconds": 0.354, "finished": true, "faults": {"count": 0, "first": []}}}'
  duration:
    nanoseconds: 33333333
  files:
  - duration:
      nanoseconds: 33333333
    message_count: 10
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 0
  message_count: 10
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 0
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 2
    topic_metadata:
      name: /depth/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 2
    topic_metadata:
      name: /depth/image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 2
    topic_metadata:
      name: /hands
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ipnet_ros/msg/HandArray
      type_description_hash: 
        RIHS01_f2366aa4b7f2c60fd1245d04a4cf729a322c7d4129a1a6ae2be853b9f4935bcd
  - message_count: 2
    topic_metadata:
      name: /hands/markers
      offered_qos_profiles: ''
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 2
    topic_metadata:
      name: /hands/points
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  version: 8
