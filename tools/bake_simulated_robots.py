"""Bakes the MuJoCo models of the simulated robots, from their makers' URDFs.

    pip install example-robot-data==6.0.0 yourdfpy pycollada fast-simplification
    python tools/bake_simulated_robots.py --output ipnet_ros/assets

It writes panda.zip and panda_allegro.zip, each an MJCF file with reduced meshes, and
allegro_hand.urdf, the hand's kinematics for retargeting. Their sources and licences are in
ipnet_ros/assets/simulated_robots.LICENSE.txt.
"""

import argparse
import zipfile
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import trimesh
import yourdfpy
from scipy.spatial.transform import Rotation

SHARE = Path(distribution("example-robot-data").locate_file("cmeel.prefix/share"))
PANDA = SHARE / "example-robot-data/robots/panda_description/urdf/panda.urdf"
ALLEGRO = SHARE / "example-robot-data/robots/allegro_hand_description/urdf/allegro_right_hand.urdf"

PANDA_FACES, ALLEGRO_FACES = 2400, 600  # for each link
LIGHT, DARK = "0.92 0.92 0.92 1", "0.22 0.22 0.24 1"
# In the palm's frame: the adapter that joins it to the arm, and where a human's wrist would be.
ALLEGRO_MOUNT, ALLEGRO_WRIST = (-0.01, 0, -0.11), (0, -0.008, -0.098)
ADAPTER_DEGREES = 50

# Collisions are between a geom's contype and another's conaffinity. The table and the objects have
# bit 1. The fingers of the Allegro also meet each other, by bit 2.
TEMPLATE = """
<mujoco>
  <compiler angle="radian" balanceinertia="true"/>
  <default>
    <default class="visual"><geom type="mesh" contype="0" conaffinity="0" group="2"/></default>
    <default class="collision"><geom contype="1" conaffinity="0" group="3"/></default>
    <default class="shoulder">
      <joint armature="0.1" damping="1"/>
      <position kp="4500" kv="300" forcerange="-87 87" inheritrange="1"/>
    </default>
    <default class="wrist">
      <joint armature="0.1" damping="1"/>
      <position kp="600" kv="40" forcerange="-12 12" inheritrange="1"/>
    </default>
    <default class="jaw"><joint armature="0.1" damping="10"/></default>
    <default class="finger">
      <joint armature="0.002" damping="0.1"/>
      <position kp="2" forcerange="-0.7 0.7" inheritrange="1"/>
    </default>
  </default>
  <asset/><worldbody/><contact/><tendon/><equality/><actuator/><keyframe/>
</mujoco>
"""


def text(numbers: object) -> str:
    return " ".join(f"{number:.7g}" for number in np.round(np.ravel(numbers), 10) + 0.0)


def placement(transform: np.ndarray | None) -> dict[str, str]:
    if transform is None:
        return {}
    quaternion = Rotation.from_matrix(transform[:3, :3]).as_quat(scalar_first=True)
    return {"pos": text(transform[:3, 3]), "quat": text(quaternion)}


@cache
def reduced_parts(path: Path, faces: int) -> dict[str, trimesh.Trimesh]:
    """A mesh file's light and dark parts, by colour, with about `faces` triangles between them."""
    parts: dict[str, list[trimesh.Trimesh]] = {}
    for part in trimesh.load_scene(path).dump():
        if part.visual.kind == "texture":
            is_light = part.visual.material.main_color[:3].mean() > 128
        else:
            is_light = "tip" in path.name
        bare = trimesh.Trimesh(part.vertices, part.faces)
        parts.setdefault(LIGHT if is_light else DARK, []).append(bare)
    meshes = {colour: trimesh.util.concatenate(group) for colour, group in parts.items()}
    total = sum(len(mesh.faces) for mesh in meshes.values())
    for colour, mesh in meshes.items():
        mesh.merge_vertices(digits_vertex=5)
        count = max(faces * len(mesh.faces) // total, 200)
        if count < len(mesh.faces):
            meshes[colour] = mesh.simplify_quadric_decimation(face_count=count)
    return meshes


class Model:
    """An MJCF document, and the files of its meshes."""

    def __init__(self) -> None:
        self.root = ElementTree.fromstring(TEMPLATE)
        self.files: dict[str, str] = {}

    def add(self, section: str, tag: str, **attributes: str) -> Element:
        return SubElement(self.root.find(section), tag, attributes)

    def body(self, name: str) -> Element:
        return self.root.find(f".//body[@name='{name}']")

    def add_links(
        self,
        parent: Element,
        urdf: yourdfpy.URDF,
        name: str,
        faces: int,
        joint_class: Callable[[str], str],
        skipped: tuple[str, ...] = (),
    ) -> Element:
        """Adds the link `name`, and all that it carries."""
        link = urdf.link_map[name]
        body = SubElement(parent, "body", name=name)
        if link.inertial.mass:
            SubElement(
                body,
                "inertial",
                pos=text(link.inertial.origin[:3, 3]),
                mass=text(link.inertial.mass),
                fullinertia=text(link.inertial.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
            )
        for visual in link.visuals:
            self._add_visual(body, visual, faces)
        for collision in link.collisions:
            shape = self._collision_shape(collision.geometry)
            SubElement(body, "geom", {"class": "collision"} | shape | placement(collision.origin))
        for joint in urdf.robot.joints:
            if joint.parent == name and joint.child not in skipped:
                child = self.add_links(body, urdf, joint.child, faces, joint_class, skipped)
                child.attrib |= placement(joint.origin)
                if joint.type != "fixed":
                    self._add_joint(child, joint, joint_class(joint.name))
        return body

    def write(self, path: Path) -> None:
        ElementTree.indent(self.root)
        files = {f"{path.stem}.xml": ElementTree.tostring(self.root, "unicode"), **self.files}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)

    def _add_visual(self, body: Element, visual: yourdfpy.Visual, faces: int) -> None:
        path = mesh_path(visual.geometry)
        for colour, mesh in reduced_parts(path, faces).items():
            name = self._mesh(f"{path.stem}_{'light' if colour == LIGHT else 'dark'}", mesh)
            attributes = {"class": "visual", "mesh": name, "rgba": colour}
            SubElement(body, "geom", attributes | placement(visual.origin))

    def _collision_shape(self, geometry: yourdfpy.Geometry) -> dict[str, str]:
        if geometry.box:
            return {"type": "box", "size": text(geometry.box.size / 2)}
        if geometry.sphere:
            return {"type": "sphere", "size": text(geometry.sphere.radius)}
        path = mesh_path(geometry)
        hull = trimesh.load_mesh(path).convex_hull
        return {"type": "mesh", "mesh": self._mesh(f"{path.stem}_hull", hull)}

    def _add_joint(self, body: Element, joint: yourdfpy.Joint, kind: str) -> None:
        attributes = {
            "name": joint.name,
            "class": kind,
            "type": "slide" if joint.type == "prismatic" else "hinge",
            "axis": text(joint.axis),
            "range": text((joint.limit.lower, joint.limit.upper)),
        }
        body.insert(0, Element("joint", attributes))
        if kind != "jaw":
            self.add("actuator", "position", name=joint.name, joint=joint.name).set("class", kind)

    def _mesh(self, name: str, mesh: trimesh.Trimesh) -> str:
        if f"{name}.obj" not in self.files:
            self.files[f"{name}.obj"] = mesh.export(file_type="obj", digits=4, header=None)
            self.add("asset", "mesh", name=name, file=f"{name}.obj", inertia="shell")
        return name


def mesh_path(geometry: yourdfpy.Geometry) -> Path:
    return SHARE / geometry.mesh.filename.removeprefix("package://")


def load_urdf(path: Path) -> yourdfpy.URDF:
    return yourdfpy.URDF.load(str(path), load_meshes=False, build_scene_graph=False)


def panda_arm(skipped: str) -> Model:
    def joint_class(name: str) -> str:
        if "finger" in name:
            return "jaw"
        return "shoulder" if int(name[-1]) <= 4 else "wrist"

    model = Model()
    world = model.root.find("worldbody")
    model.add_links(world, load_urdf(PANDA), "panda_link0", PANDA_FACES, joint_class, (skipped,))
    # This link turns just above the table, on which the base stands.
    model.body("panda_link1").find("geom[@class='collision']").set("contype", "0")
    return model


def panda() -> Model:
    model = panda_arm(skipped="panda_hand_tcp")
    SubElement(
        model.body("panda_hand"), "site", name="tool", pos="0 0 0.1034", xyaxes="0 0 1 0 1 0"
    )
    jaws = ("panda_finger_joint1", "panda_finger_joint2")
    tendon = model.add("tendon", "fixed", name="jaws")
    for jaw in jaws:
        SubElement(tendon, "joint", joint=jaw, coef="0.5")
    model.add("equality", "joint", joint1=jaws[0], joint2=jaws[1], solref="0.005 1")
    # The real gripper holds with up to 70 N.
    gains = {"kp": "2000", "kv": "80", "forcerange": "-70 70", "ctrlrange": "0 0.04"}
    model.add("actuator", "position", name="gripper", tendon="jaws", **gains)
    arm = (0, -0.1, 0, -2.4, 0, 2.3, 0.785)
    model.add("keyframe", "key", name="home", qpos=text((*arm, 0.04, 0.04)))
    return model


def panda_allegro() -> Model:
    model = panda_arm(skipped="panda_hand")
    # On a straight mount, the arm's wrist cannot hold the palm over the table.
    bend = Rotation.from_euler("ZY", (135, -ADAPTER_DEGREES), degrees=True).as_quat(
        scalar_first=True
    )
    adapter = SubElement(
        model.body("panda_link8"), "body", name="adapter", pos="0 0 0.015", quat=text(bend)
    )
    SubElement(adapter, "geom", {"class": "visual"}, type="sphere", size="0.03", rgba=DARK)
    palm = model.add_links(
        adapter, load_urdf(ALLEGRO), "palm_link", ALLEGRO_FACES, lambda _: "finger"
    )
    palm.set("pos", text(-np.array(ALLEGRO_MOUNT)))
    # The tool is where the hand grips best, with y from the thumb to the fingers that oppose it.
    axes = "0.92 -0.12 0.37 -0.39 -0.32 0.86"
    SubElement(palm, "site", name="tool", pos="0.084 0.027 0.035", xyaxes=axes)
    for geom in palm.iterfind(".//geom[@class='collision']"):
        geom.attrib |= {"contype": "3", "conaffinity": "2"}
    # These boxes overlap the palm's, although the parts do not.
    for link in ("link_1.0", "link_5.0", "link_9.0", "link_13.0", "link_14.0"):
        model.add("contact", "exclude", body1="palm_link", body2=link)
    arm = (0.14, -0.48, -0.34, -2.67, 0.16, 2.45, 0.19)
    fingers = (*np.zeros(12), 0.263, 0, 0, 0)
    model.add("keyframe", "key", name="home", qpos=text((*arm, *fingers)))
    return model


def allegro_kinematics() -> ElementTree.ElementTree:
    """The hand's URDF without its geometry, and with the link that stands for a human wrist."""
    tree = ElementTree.parse(ALLEGRO)
    robot = tree.getroot()
    for link in robot.iterfind("link"):
        link[:] = []
    SubElement(robot, "link", name="wrist")
    joint = SubElement(robot, "joint", name="wrist_joint", type="fixed")
    SubElement(joint, "parent", link="palm_link")
    SubElement(joint, "child", link="wrist")
    SubElement(joint, "origin", xyz=text(ALLEGRO_WRIST))
    ElementTree.indent(tree)
    return tree


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder")
    folder = parser.parse_args().output
    panda().write(folder / "panda.zip")
    panda_allegro().write(folder / "panda_allegro.zip")
    allegro_kinematics().write(folder / "allegro_hand.urdf")


if __name__ == "__main__":
    main()
