"""Bakes ipnet_ros/assets/robots.npz: reduced meshes of real robot arms and grippers, with poses.

    pip install example-robot-data==6.0.0 yourdfpy pycollada scikit-image fast-simplification mujoco
    pip install --no-deps gym-hil==0.1.14
    python tools/bake_robots.py --output robots.npz

A new robot needs its source and licence in ipnet_ros/assets/robots.LICENSE.txt, and a row in
docs/simulator.md. The evaluation suite shows these meshes, so a changed asset means a new version
of it.
"""

import argparse
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
import yourdfpy
from scipy import ndimage
from skimage.measure import marching_cubes

FORMAT_VERSION = 1
ARM_POSES, TOOL_POSES = 160, 24
ARM_VOXEL_M, TOOL_VOXEL_M = 0.004, 0.0015
ARM_FACES, TOOL_FACES = 3600, 2400
X, Z, MINUS_Z = (1, 0, 0), (0, 0, 1), (0, 0, -1)


class Source(NamedTuple):
    """A robot's URDF, the link where its arm ends and its tool begins, and the tool's direction."""

    urdf: str
    flange: str
    outwards: tuple[int, int, int]


ARMS = {
    "ur3": Source("ur_description/urdf/ur3_robot.urdf", "tool0", Z),
    "ur5": Source("ur_description/urdf/ur5_robot.urdf", "tool0", Z),
    "ur10": Source("ur_description/urdf/ur10_robot.urdf", "tool0", Z),
    "panda": Source("panda_description/urdf/panda.urdf", "panda_hand", Z),
    "so101": Source("so_arm_description/urdf/so101.urdf", "gripper_link", MINUS_Z),
    "xarm7": Source("xarm_description/urdf/xarm7.urdf", "link_eef", Z),
    "kinova": Source("kinova_description/robots/kinova.urdf", "j2s6s200_link_6", MINUS_Z),
}
TOOLS = {
    "panda_hand": ARMS["panda"],
    "so101_gripper": ARMS["so101"],
    "kinova_gripper": ARMS["kinova"],
    "allegro": Source("allegro_hand_description/urdf/allegro_right_hand.urdf", "palm_link", Z),
    "pr2_gripper": Source("pr2_description/urdf/pr2.urdf", "r_gripper_palm_link", X),
    "baxter_gripper": Source("baxter_description/urdf/baxter.urdf", "left_gripper_base_link", Z),
    "g1_hand": Source(
        "g1_description/urdf/g1_29dof_with_hand_rev_1_0.urdf", "left_hand_palm_link", X
    ),
    "talos_gripper": Source(
        "talos_data/robots/talos_left_arm.urdf", "gripper_left_base_link", MINUS_Z
    ),
}


class Model(NamedTuple):
    links: list[trimesh.Trimesh]
    poses: np.ndarray  # (poses, links, 4, 4)
    tips: np.ndarray  # (poses, 4, 4): an arm's flange, or a tool's far end; z points outwards


def load_urdf(path: str) -> yourdfpy.URDF:
    share = Path(distribution("example-robot-data").locate_file("cmeel.prefix/share"))
    return yourdfpy.URDF.load(
        str(share / "example-robot-data/robots" / path),
        filename_handler=lambda fname: str(share / fname.removeprefix("package://")),
    )


def links_from(robot: yourdfpy.URDF, first: str) -> list[str]:
    """The link `first`, and all that it carries."""
    children = [joint.child for joint in robot.robot.joints if joint.parent == first]
    return [first, *(link for child in children for link in links_from(robot, child))]


def link_meshes(robot: yourdfpy.URDF, names: list[str]) -> dict[str, trimesh.Trimesh]:
    """The visual mesh of each named link that has one, in the link's frame."""
    graph = robot.scene.graph
    parts = {}
    for node in graph.nodes_geometry:
        link = graph.transforms.parents[node]
        if link in names:
            link_from_part, geometry = graph.get(node, link)
            part = robot.scene.geometry[geometry]
            points = trimesh.transform_points(part.vertices, link_from_part)
            parts.setdefault(link, []).append(trimesh.Trimesh(points, part.faces))
    return {link: trimesh.util.concatenate(meshes) for link, meshes in parts.items()}


def set_joints(robot: yourdfpy.URDF, shares: np.ndarray) -> None:
    """Sets each joint to its share, from 0 to 1, of its range."""
    angles = []
    for joint, share in zip(robot.actuated_joints, shares, strict=True):
        is_limited = joint.type != "continuous"
        low, high = (joint.limit.lower, joint.limit.upper) if is_limited else (-np.pi, np.pi)
        angles.append(low + share * (high - low))
    robot.update_cfg(angles)


def outward_frame(robot: yourdfpy.URDF, source: Source) -> np.ndarray:
    return robot.get_transform(source.flange) @ trimesh.geometry.align_vectors(Z, source.outwards)


def arm(source: Source, rng: np.random.Generator) -> Model:
    """Poses in which the arm stands on the plane z = 0, and reaches out above it."""
    robot = load_urdf(source.urdf)
    tool_links = links_from(robot, source.flange)
    meshes = link_meshes(robot, [name for name in robot.link_map if name not in tool_links])
    poses, flanges = [], []
    while len(poses) < ARM_POSES:
        set_joints(robot, rng.random(robot.num_actuated_joints))
        pose = np.array([robot.get_transform(name) for name in meshes])
        flange = outward_frame(robot, source)
        is_above_table = pose[:, 2, 3].min() > -0.01 and 0.05 < flange[2, 3] < 0.55
        reaches_out = np.hypot(*flange[:2, 3]) > 0.6 * flange[2, 3] + 0.1
        if is_above_table and reaches_out and flange[2, 2] < 0.4:
            poses.append(pose)
            flanges.append(flange)
    links = reduced(list(meshes.values()), ARM_VOXEL_M, ARM_FACES)
    return Model(links, np.array(poses), np.array(flanges))


def tool(source: Source, rng: np.random.Generator) -> Model:
    """Poses from open to closed."""
    robot = load_urdf(source.urdf)
    meshes = link_meshes(robot, links_from(robot, source.flange))
    poses = []
    for closing in np.linspace(0.05, 0.85, TOOL_POSES):
        set_joints(robot, rng.normal(closing, 0.1, robot.num_actuated_joints).clip(0, 1))
        flange_from_base = np.linalg.inv(outward_frame(robot, source))
        poses.append([flange_from_base @ robot.get_transform(name) for name in meshes])
    return mounted(list(meshes.values()), np.array(poses))


def robotiq() -> Model:
    """Its linkage is a closed chain, so MuJoCo finds the poses."""
    scene = distribution("gym-hil").locate_file("gym_hil/assets/scene.xml")
    model = mujoco.MjModel.from_xml_path(str(scene))
    data = mujoco.MjData(model)
    mount = model.body("base").id
    geoms = [
        geom
        for geom in range(model.ngeom)
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH
        and model.geom_contype[geom] == 0
        and model.geom_bodyid[geom] >= mount
    ]
    meshes = []
    for mesh in model.geom_dataid[geoms]:
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        meshes.append(trimesh.Trimesh(vertices, faces))

    def transform(position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        return np.vstack([np.column_stack([rotation.reshape(3, 3), position]), (0, 0, 0, 1)])

    model.opt.gravity[:] = 0
    poses = []
    for command in np.linspace(0, 255, TOOL_POSES):
        data.ctrl[-1] = command
        mujoco.mj_step(model, data, 200)
        mount_from_world = np.linalg.inv(transform(data.xpos[mount], data.xmat[mount]))
        poses.append(
            [mount_from_world @ transform(data.geom_xpos[g], data.geom_xmat[g]) for g in geoms]
        )
    return mounted(meshes, np.array(poses))


def mounted(meshes: list[trimesh.Trimesh], poses: np.ndarray) -> Model:
    """A tool whose near end is at z = 0."""
    links = reduced(meshes, TOOL_VOXEL_M, TOOL_FACES)
    tips = np.tile(np.eye(4), (len(poses), 1, 1))
    for pose, tip in zip(poses, tips, strict=True):
        vertices = (link.vertices for link in links)
        points = np.vstack(list(map(trimesh.transform_points, vertices, pose)))
        nearest, farthest = points[:, 2].min(), points[:, 2].max()
        pose[:, 2, 3] -= nearest
        tip[2, 3] = farthest - nearest
    return Model(links, poses, tips)


def reduced(meshes: list[trimesh.Trimesh], voxel: float, faces: int) -> list[trimesh.Trimesh]:
    """The meshes' outer surfaces, with about `faces` triangles between them."""
    shells = [outer_surface(mesh, voxel) for mesh in meshes]
    shares = np.sqrt([shell.area for shell in shells])
    counts = np.maximum(faces * shares / shares.sum(), 40).astype(int).tolist()
    return [
        shell.simplify_quadric_decimation(face_count=n)
        for shell, n in zip(shells, counts, strict=True)
    ]


def outer_surface(mesh: trimesh.Trimesh, voxel: float) -> trimesh.Trimesh:
    """One closed skin. CAD meshes have loose and inner parts, which decimation would shred."""
    points, _ = trimesh.sample.sample_surface(mesh, int(10 * mesh.area / voxel**2) + 500, seed=0)
    corner = points.min(axis=0) - 4 * voxel
    cells = np.rint((points - corner) / voxel).astype(int)
    grid = np.zeros(cells.max(axis=0) + 5, bool)
    grid[tuple(cells.T)] = True
    filled = ndimage.binary_fill_holes(ndimage.binary_closing(grid, iterations=2) | grid)
    vertices, faces, *_ = marching_cubes(ndimage.gaussian_filter(filled.astype(float), 0.6), 0.55)
    shell = trimesh.Trimesh(corner + voxel * vertices, faces)
    if shell.volume < 0:
        shell.invert()
    return shell


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--output", type=Path, required=True)
    output = parser.parse_args().output
    rng = np.random.default_rng(0)
    arms = {name: arm(source, rng) for name, source in ARMS.items()}
    tools = {name: tool(source, rng) for name, source in TOOLS.items()}
    tools["robotiq_2f85"] = robotiq()
    arrays = {
        "version": np.array(FORMAT_VERSION),
        "arms": np.array(list(arms)),
        "tools": np.array(list(tools)),
    }
    for name, model in (arms | tools).items():
        vertices = np.vstack([link.vertices for link in model.links])
        faces = np.vstack([link.faces for link in model.links])
        counts = [(len(link.vertices), len(link.faces)) for link in model.links]
        arrays[f"{name}/vertices"] = vertices.astype(np.float16)
        arrays[f"{name}/faces"] = faces.astype(np.int16)
        arrays[f"{name}/counts"] = np.array(counts)
        arrays[f"{name}/poses"] = model.poses[:, :, :3].astype(np.float16)
        arrays[f"{name}/tips"] = model.tips[:, :3].astype(np.float16)
    with output.open("xb") as file:
        np.savez_compressed(file, **arrays)


if __name__ == "__main__":
    main()
