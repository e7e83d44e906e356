import pickle
import sys
import zipfile

import numpy as np
import pytest
from made_up_hands import enclosed_volume, random_hand
from made_up_mano import mano_arrays, write_mano
from scipy.spatial import KDTree

from ipnet_ros.errors import OptionError
from ipnet_ros.hand.mano import load_mano
from ipnet_ros.hand.mano_file import MAX_BYTES, read_mano_arrays
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.tracking.hand import Hand

WHERE_TO_GET_IT = r"https://mano\.is\.tue\.mpg\.de"


@pytest.fixture(scope="module")
def arrays():
    return mano_arrays()


@pytest.fixture(scope="module")
def mano_path(arrays, tmp_path_factory):
    return write_mano(
        tmp_path_factory.mktemp("download") / "mano_v1_2" / "models" / "MANO_RIGHT.pkl", arrays
    )


@pytest.fixture(scope="module")
def smplx():
    return pytest.importorskip("smplx")


@pytest.fixture(scope="module")
def model(smplx, mano_path):
    return load_mano(mano_path)


def hand_of(state, model):
    return Hand(1, state, 1.0, np.zeros(21), True, False, np.zeros(3), np.zeros(3), model)


def mirrored(arrays):
    """As MANO_LEFT.pkl is, once its shapedirs are mended."""
    flip = np.array([-1.0, 1.0, 1.0])
    return arrays | {
        "v_template": arrays["v_template"] * flip,
        "shapedirs": arrays["shapedirs"] * flip[:, None],
        "posedirs": arrays["posedirs"] * flip[:, None] * np.tile(np.outer(flip, flip).ravel(), 15),
        "f": arrays["f"][:, ::-1],
    }


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_python_2_file_is_read_exactly_without_chumpy(arrays, tmp_path, protocol):
    path = write_mano(tmp_path / "MANO_RIGHT.pkl", arrays, protocol)
    assert b"chumpy.reordering" in path.read_bytes()
    np.testing.assert_equal(read_mano_arrays(path), arrays)


def test_the_folder_and_the_zip_serve_as_well(arrays, mano_path, tmp_path):
    with zipfile.ZipFile(tmp_path / "mano_v1_2.zip", "w") as archive:
        archive.write(mano_path, "mano_v1_2/models/MANO_RIGHT.pkl")
    for path in (tmp_path / "mano_v1_2.zip", *list(mano_path.parents)[:3]):
        np.testing.assert_equal(read_mano_arrays(path), arrays)


def test_a_file_cannot_run_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "MANO_RIGHT.pkl").write_bytes(pickle.dumps({"v_template": MakesAFile()}))
    with pytest.raises(OptionError, match=r"refers to _?io\.open"):
        load_mano(tmp_path)
    assert not (tmp_path / "made").exists()


def test_a_missing_or_foreign_file_says_where_to_get_mano(mano_path, tmp_path):
    (tmp_path / "cut.pkl").write_bytes(mano_path.read_bytes()[:5000])
    (tmp_path / "list.pkl").write_bytes(pickle.dumps([1, 2]))
    (tmp_path / "text.zip").write_text("no zip")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for name in ("absent.pkl", ".", "cut.pkl", "list.pkl", "text.zip", "empty.zip"):
        with pytest.raises(OptionError, match=WHERE_TO_GET_IT):
            load_mano(tmp_path / name)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "MANO_RIGHT.pkl").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(OptionError, match="larger than 32 MB"):
        load_mano(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda arrays: arrays | {"v_template": np.zeros((6890, 3))}, "v_template has size"),
        (lambda arrays: arrays | {"weights": arrays["weights"] * np.nan}, "not finite"),
        (lambda arrays: arrays | {"f": arrays["f"] + 1}, "not connected"),
        (lambda arrays: arrays | {"v_template": arrays["v_template"] * 0}, "do not form a hand"),
        (
            lambda arrays: arrays | {"v_template": arrays["v_template"] * 1000},
            "misses a known pose",
        ),
        (lambda arrays: arrays | {"weights": arrays["weights"][:, ::-1]}, "misses a known pose"),
        (mirrored, "left hand"),
    ],
)
def test_a_wrong_model_is_refused(smplx, arrays, tmp_path, spoil, reason):
    with pytest.raises(OptionError, match=f"{reason}.*{WHERE_TO_GET_IT}"):
        load_mano(write_mano(tmp_path / "MANO_RIGHT.pkl", spoil(arrays)))


def test_without_smplx_the_error_names_the_extra(mano_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "smplx", None)
    with pytest.raises(OptionError, match=r"extra 'mano'.*Run: "):
        load_mano(mano_path)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("scale", [0.8, 1.0])
def test_mano_lies_on_the_tracked_hand(model, side, scale):
    for seed in range(10):
        hand = hand_of(random_hand(seed, side, scale), model)
        assert np.linalg.norm(model.skin(hand.mano, side)[1] - hand.joints, axis=1).mean() < 0.002
        assert KDTree(hand.state.vertices).query(hand.mesh.vertices)[0].mean() < 0.003
        assert enclosed_volume(*hand.mesh) > 0


@pytest.mark.parametrize("side", SIDES)
def test_the_parameters_give_the_mesh_in_plain_smplx(smplx, arrays, model, tmp_path, side):
    import torch

    path = tmp_path / f"MANO_{side.upper()}.pkl"
    path.write_bytes(pickle.dumps(arrays if side == "right" else mirrored(arrays)))
    plain = smplx.MANO(str(path), use_pca=False, flat_hand_mean=True)
    hand = hand_of(random_hand(0, side), model)
    pose, shape, translation = (
        torch.tensor(values[None], dtype=torch.float32) for values in hand.mano
    )
    output = plain(
        betas=shape, global_orient=pose[:, :3], hand_pose=pose[:, 3:], transl=translation
    )
    np.testing.assert_allclose(output.vertices[0].detach().numpy(), hand.mesh.vertices, atol=1e-6)
    np.testing.assert_array_equal(plain.faces, hand.mesh.faces)
