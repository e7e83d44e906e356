"""A robot hand of human size, with dex-retargeting configs for it.

z runs along the fingers, and x out of the palm.
"""

import yaml

FINGERS = {"index": 0.024, "middle": 0.0, "ring": -0.021}
TIPS = ["thumb_tip", *(f"{finger}_tip" for finger in FINGERS)]
JOINTS = [
    "thumb_swing",
    "thumb_base",
    "thumb_middle",
    *(f"{f}_{joint}" for f in FINGERS for joint in ("base", "middle")),
]
LOWER, UPPER, VELOCITY = -0.2, 1.7, 10.0
CONFIGS = {
    "vector": {
        "target_origin_link_names": ["palm"] * 4,
        "target_task_link_names": TIPS,
        "target_link_human_indices": [[0, 0, 0, 0], [4, 8, 12, 16]],
    },
    "dexpilot": {"wrist_link_name": "palm", "finger_tip_link_names": TIPS},
    "position": {
        "target_link_names": [*TIPS, *(f"{finger}_middle_link" for finger in FINGERS)],
        "target_link_human_indices": [4, 8, 12, 16, 6, 10, 14],
    },
}


def write_robot_hand(folder, side="right", kind="vector", **changes):
    """The config's path; the URDF lies beside it."""
    (folder / f"{side}.urdf").write_text(_urdf(1 if side == "right" else -1))
    config = {
        "type": kind,
        "urdf_path": f"{side}.urdf",
        "target_joint_names": JOINTS,
        **CONFIGS[kind],
        **changes,
    }
    path = folder / f"{kind}_{side}.yml"
    path.write_text(yaml.safe_dump({"retargeting": config}))
    return path


def curl(positions, finger):
    return positions[f"{finger}_base"] + positions[f"{finger}_middle"]


def _urdf(thumb_side):
    parts = [
        _joint("thumb_swing", "palm", (0.01, 0.022 * thumb_side, 0.022), (0, 0, -thumb_side)),
        _joint("thumb_base", "thumb_swing_link", (0, 0, 0), (thumb_side, 0, 0)),
        _joint(
            "thumb_middle", "thumb_base_link", (0, 0.042 * thumb_side, 0.03), (thumb_side, 0, 0)
        ),
        _tip("thumb", "thumb_middle_link", (0, 0.038 * thumb_side, 0.027)),
    ]
    for finger, y in FINGERS.items():
        follows = f'<mimic joint="{finger}_middle" multiplier="0.6" offset="0"/>'
        parts += [
            _joint(f"{finger}_base", "palm", (0, y * thumb_side, 0.09), (0, 1, 0)),
            _joint(f"{finger}_middle", f"{finger}_base_link", (0, 0, 0.034), (0, 1, 0)),
            _joint(f"{finger}_end", f"{finger}_middle_link", (0, 0, 0.023), (0, 1, 0), follows),
            _tip(finger, f"{finger}_end_link", (0, 0, 0.024)),
        ]
    return f'<robot name="test_hand"><link name="palm"/>{"".join(parts)}</robot>'


def _joint(name, parent, origin, axis, extra=""):
    return f"""<link name="{name}_link"/><joint name="{name}" type="revolute">
        <parent link="{parent}"/><child link="{name}_link"/>
        <origin xyz="{_xyz(origin)}"/><axis xyz="{_xyz(axis)}"/>
        <limit lower="{LOWER}" upper="{UPPER}" effort="1" velocity="{VELOCITY}"/>
        {extra}</joint>"""


def _tip(finger, parent, origin):
    return f"""<link name="{finger}_tip"/><joint name="{finger}_tip_mount" type="fixed">
        <parent link="{parent}"/><child link="{finger}_tip"/>
        <origin xyz="{_xyz(origin)}"/></joint>"""


def _xyz(numbers):
    return " ".join(map(str, numbers))
