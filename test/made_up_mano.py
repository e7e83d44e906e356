"""A file with the structure of MANO_RIGHT.pkl, made from the package's own hand."""

import io
import pickle
import struct

import numpy as np
from scipy.sparse import csc_matrix
from scipy.spatial import KDTree

from ipnet_ros.hand.angles import angles_from_degrees
from ipnet_ros.hand.model import FIRST_HINGE_BONE, load_hand_model

JOINTS = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3]
TIP_VERTICES = [744, 320, 443, 554, 671]
# As in MANO, the fingers point along -x, the back faces +y, the wrist is off the origin, and the
# rest pose is not ours.
AXES = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
WRIST = np.array([0.09, 0.01, 0.01])
REST_ANGLES = angles_from_degrees(
    thumb_cmc_flexion=-8, ring_mcp_abduction=-10, little_mcp_abduction=-25
)


def mano_arrays():
    model = load_hand_model()
    shapes = np.vstack([np.zeros(model.shape_count), np.eye(model.shape_count)[:10]])
    skins = (
        np.array([model.skin(REST_ANGLES, shape)[: model.hand_vertex_count] for shape in shapes])
        @ AXES.T
        + WRIST
    )
    joints = np.array([model.pose(REST_ANGLES, shape)[0] for shape in shapes]) @ AXES.T + WRIST

    tips = KDTree(skins[0]).query(joints[0, 4::4])[1]
    kept = np.empty(778, int)
    kept[TIP_VERTICES] = tips
    others = [vertex for vertex in model.spread_vertices(778) if vertex not in tips]
    kept[np.setdiff1d(np.arange(778), TIP_VERTICES)] = others[:773]
    vertices = skins[:, kept]
    faces = KDTree(vertices[0]).query(skins[0])[1][model.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]

    regressor = np.zeros((16, 778))
    for row, joint in enumerate(JOINTS):
        near = KDTree(vertices[0]).query(joints[0, joint], 60)[1]
        system = np.vstack(
            [vertices[:, near].swapaxes(1, 2).reshape(-1, len(near)), np.ones(len(near))]
        )
        regressor[row, near] = np.linalg.lstsq(
            system, np.append(joints[:, joint], 1.0), rcond=1e-5
        )[0]

    joint_of_bone = np.concatenate([np.zeros(FIRST_HINGE_BONE, int), model.rig.pivots.ravel()])
    weights = np.zeros((778, 21))
    np.add.at(
        weights,
        (np.arange(778)[:, None], joint_of_bone[model.surface.bones[kept]]),
        model.surface.weights[kept],
    )
    random = np.random.default_rng(0)
    parents = [2**32 - 1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14]
    return {
        "v_template": vertices[0],
        "f": np.resize(faces, (1538, 3)).astype(np.uint32),
        "shapedirs": np.moveaxis(vertices[1:] - vertices[0], 0, 2),
        "posedirs": random.normal(0, 3e-5, (778, 3, 135)),
        "weights": np.asfortranarray(weights[:, JOINTS]),
        "J_regressor": regressor,
        "kintree_table": np.array([parents, range(16)]),
        "hands_components": random.normal(size=(45, 45)),
        "hands_mean": random.normal(0, 0.2, 45),
    }


class Ch:
    def __init__(self, x):
        self.x, self._dirty_vars, self._itr = x, set(), None


class Select:
    """Takes the first half of the last axis."""

    def __init__(self, array):
        doubled = np.concatenate([array, -array], axis=-1)
        self.a, self.preferred_shape = Ch(doubled), array.shape
        self.idxs = np.arange(doubled.size).reshape(doubled.shape)[..., : array.shape[-1]].ravel()


class _Python2Pickler(pickle._Pickler):
    dispatch = pickle._Pickler.dispatch.copy()

    def save_bytes(self, content):
        self.write(pickle.BINSTRING + struct.pack("<i", len(content)) + content)

    dispatch[bytes] = save_bytes

    def save_global(self, thing, name=None):
        modules = {
            "Ch": "chumpy.ch",
            "Select": "chumpy.reordering",
            "csc_matrix": "scipy.sparse.csc",
            "_reconstruct": "numpy.core.multiarray",
        }
        if thing.__name__ not in modules:
            return super().save_global(thing, name)
        self.write(pickle.GLOBAL + f"{modules[thing.__name__]}\n{thing.__name__}\n".encode())

    dispatch[type(pickle.encode_long)] = save_global


def write_mano(path, arrays, protocol=2):
    content = {
        **arrays,
        "J_regressor": csc_matrix(arrays["J_regressor"]),
        "shapedirs": Select(arrays["shapedirs"]),
        "v_template": Ch(arrays["v_template"]),
        "bs_style": "lbs",
    }
    stream = io.BytesIO()
    _Python2Pickler(stream, protocol).dump(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(stream.getvalue())
    return path
