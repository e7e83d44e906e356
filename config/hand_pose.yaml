# hand_pose's parameters at their defaults. Copy it, and pass your copy as params_file:=.
/**:
  ros__parameters:
    # The driver whose depth topic to look for under the node's namespace; auto takes any.
    camera: "auto"
    # An Image or compressedDepth topic to use instead of looking.
    depth_topic: ""
    # Empty means camera_info beside the depth topic.
    camera_info_topic: ""
    # The depth topics of several cameras, instead of depth_topic.
    # depth_topics: ["/left/depth/image_raw", "/right/depth/image_raw"]
    # One for each of depth_topics, if they are not beside them.
    # camera_info_topics: ["/left/camera_info", "/right/camera_info"]
    # One optical frame for each of depth_topics, like frame_id.
    # frame_ids: ["left_optical_frame", "right_optical_frame"]
    # The image was undistorted after the driver: use P, and ignore K and D.
    rectified: false
    # Metres per unit of depth; 0 means millimetres for integers and metres for floats.
    depth_scale: 0.0
    # The images are flipped left to right, so that a right hand looks like a left one.
    mirrored: false
    # Depth is measured along each ray, not along the optical axis.
    radial: false
    # The camera's optical frame, for images that name a body frame or none.
    frame_id: ""
    # Seconds for which an image waits for its transforms.
    transform_timeout: 0.1
    # Publish the joints and the grasp pose on /tf.
    publish_tf: true
    # Put before each hand frame's name. Empty means the namespace, as in cam1/.
    tf_prefix: ""
    # Fill in each Hand message's mesh.
    include_mesh: false
    # Configure and activate without a lifecycle manager.
    autostart: true
    # The frame to report hands in. Empty means the transforms file's root, or the camera's.
    target_frame: ""
    # A file from ipnet calibrate. For the frames in it, it overrides TF.
    transforms: ""
    # Ignore hands around these TF frames, such as the robot's tool.
    # excluded_frames: ["tool0"]
    # Metres from an excluded frame within which a hand's centre is ignored.
    excluded_radius: 0.15
    # The most hands to report.
    max_hands: 2
    # Where the networks run; auto is CUDA if it works.
    device: "auto"
    # The pose network; auto is IPNet, helped by the other where hands touch or an object
    # is named.
    estimator: "auto"
    # A YCB object, such as mug, whose pose to report while it is seen at a hand.
    object: ""
    # A pose weights file; empty means the shipped one.
    weights: ""
    # A detector weights file; empty means the shipped one.
    detector_weights: ""
    # Filter jitter, the less the faster a hand moves.
    smoothing: true
    # Your MANO_RIGHT.pkl, or its folder or zip; empty means the open hand model.
    mano_path: ""
    # Report only this side, once it is sure.
    side: "any"
    # Follow hands only in this box, in their frame: min x, y, z, max x, y, z.
    # workspace: [-0.4, -0.3, 0.2, 0.4, 0.3, 1.0]
    # Ignore hands in these boxes, six numbers each, like the workspace.
    # excluded: [-0.4, -0.3, 0.2, 0.4, 0.3, 1.0]
