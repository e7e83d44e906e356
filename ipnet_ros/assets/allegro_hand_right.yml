# dex-retargeting's config for the simulated Allegro hand. It matches the vectors from the wrist to
# each fingertip, and along each finger's last bone, without which the fingers curl into hooks.
retargeting:
  type: vector
  urdf_path: allegro_hand.urdf
  target_origin_link_names: [wrist, wrist, wrist, wrist, link_3.0, link_7.0, link_11.0]
  target_task_link_names:
    [link_15.0_tip, link_3.0_tip, link_7.0_tip, link_11.0_tip, link_3.0_tip, link_7.0_tip, link_11.0_tip]
  target_link_human_indices: [[0, 0, 0, 0, 7, 11, 15], [4, 8, 12, 16, 8, 12, 16]]
  scaling_factor: 1.25
