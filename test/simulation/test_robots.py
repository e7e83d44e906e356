import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.datasets.simulated import shared_scene
from ipnet_ros.simulation.hands.contact import clearance
from ipnet_ros.simulation.hands.touch import arm_spheres
from ipnet_ros.simulation.kinds import SCENE_KINDS
from ipnet_ros.simulation.scenes.meshes import first_link_mesh, load_meshes
from ipnet_ros.simulation.scenes.robot_models import ASSET, load_robot_models
from ipnet_ros.simulation.scenes.robots import RESERVED_MODELS, random_robot
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_MESH, LABEL, ROBOT, SHAPE, maps_of

MODELS = load_robot_models()
TARGET = np.array([0.5, 0.1, -0.15])
TABLE_HEIGHT = -0.35


def models_in(scenes):
    meshes = {shape - FIRST_MESH for scene in scenes for shape in scene.solids[:, SHAPE]}
    return {name for name in MODELS if first_link_mesh(name) in meshes}


def robots(count, reserved=False):
    rng = np.random.default_rng(0)
    return [random_robot(rng, TARGET, TABLE_HEIGHT, reserved) for _ in range(count)]


def test_training_shows_every_robot_but_the_reserved_ones():
    shares = {"robot": 0.8, "beside_robot": 0.2}
    scenes = [shared_scene(0, number, shares) for number in range(200)]
    assert models_in(scenes) == set(MODELS) - set(RESERVED_MODELS)


@pytest.mark.parametrize("kind", ["robot", "beside_robot"])
def test_reserved_scenes_show_only_the_reserved_robots(kind):
    scenes = [SCENE_KINDS[kind](np.random.default_rng(seed), True) for seed in range(20)]
    assert models_in(scenes) == set(RESERVED_MODELS)


def test_each_models_links_are_its_own_meshes_in_rigid_poses():
    meshes = load_meshes()
    for name, model in MODELS.items():
        assert model.poses.shape == (len(model.tips), len(model.links), 3, 4)
        np.testing.assert_allclose(np.linalg.det(model.poses[..., :3]), 1, atol=0.01)
        for mesh, link in enumerate(model.links, first_link_mesh(name)):
            centre, half_size = meshes.boxes[mesh]
            boxed = meshes.vertices[meshes.starts[mesh, 0] : meshes.starts[mesh + 1, 0]]
            np.testing.assert_allclose(centre + half_size * boxed, link.vertices, atol=1e-9)
            assert link.faces.max() < len(link.vertices)


def test_a_robot_reaches_from_about_the_tables_height_to_the_target():
    made = robots(40)
    to_target = [clearance(np.append(TARGET, 0)[None], robot.solids) for robot in made]
    base_heights = [maps_of(robot.solids)[0, 2, 3] for robot in made]
    assert max(to_target) < 0.1
    assert np.median(to_target) < 0.03
    assert np.abs(np.subtract(base_heights, TABLE_HEIGHT)).max() < 0.2


def test_a_camera_that_looks_at_the_first_decoy_sees_the_tool_there():
    lens = Intrinsics(100, 100, 10, 10)
    for robot in robots(10):
        decoy = robot.decoys[0]
        viewpoint = Viewpoint.looking_at(decoy, decoy + np.array([-0.6, 0, 0]))
        depth, labels, _ = Scene((), robot.solids).render(viewpoint, lens, 21, 21)
        assert ((labels == ROBOT) & (np.abs(depth - 0.6) < 0.12)).sum() > 20


def test_a_robot_beside_a_hand_is_near_it_and_does_not_touch_it():
    for seed in range(15):
        scene = SCENE_KINDS["beside_robot"](np.random.default_rng(seed), False)
        robot = scene.solids[scene.solids[:, LABEL] == ROBOT]
        assert -0.01 < clearance(arm_spheres(scene.arms[0]), robot) < 0.35


def test_the_licence_beside_the_asset_names_every_model():
    lines = ASSET.with_name("robots.LICENSE.txt").read_text().splitlines()
    assert set(MODELS) <= {name for line in lines for name in line.split(", ")}
