"""Right arms of random adults, drawn from anny's CC0 MakeHuman assets."""

from pathlib import Path

import numpy as np

PEOPLE = 600
PHENOTYPE_RANGES = {
    "gender": (0.0, 1.0),
    "age": (0.6, 1.0),
    "muscle": (0.1, 0.9),
    "weight": (0.2, 1.0),
    "height": (0.3, 0.7),
    "proportions": (0.2, 0.8),
}
LOCAL_CHANGES = ("r-hand-fingers-", "r-lowerarm-fat", "r-lowerarm-muscle", "measure-wrist-circ")
ARM_BONES = ("upperarm02", "lowerarm", "wrist", "metacarpal", "finger")


def load_arms(cache: Path) -> dict[str, np.ndarray]:
    """Returns each person's `vertices` and bone `heads`, and the `faces`, `weights` and `bones`.

    Sampling takes minutes, so the result is kept in the file `cache`.
    """
    if not cache.exists():
        np.savez(cache, **_sample_arms())
    return dict(np.load(cache))


def _sample_arms() -> dict[str, np.ndarray]:
    import anny
    import torch

    # The default topology only: the smpl and smplx ones download non-commercial data.
    body = anny.Anny(
        local_changes="default", skinning_method="lbs", phenotype_blendshapes="original"
    )
    bones = [
        i
        for i, name in enumerate(body.bone_labels)
        if name.startswith(ARM_BONES) and name.endswith(".R")
    ]
    weights = body.dense_vertex_bone_weights.numpy()[:, bones]
    on_arm = weights.sum(axis=1) > 0.5
    faces = body.get_triangular_faces().numpy()

    random = np.random.default_rng(0)
    phenotypes = {
        name: torch.tensor(random.uniform(*span, PEOPLE)) for name, span in PHENOTYPE_RANGES.items()
    }
    changes = {
        name: torch.tensor(random.normal(0.0, 0.35, PEOPLE).clip(-1.0, 1.0))
        for name in body.local_change_labels
        if name.startswith(LOCAL_CHANGES)
    }
    people = body.get_rest_model(
        body.get_phenotype_blendshape_coefficients(**phenotypes, local_changes=changes)
    )
    arm_faces = faces[on_arm[faces].all(axis=1)]
    index_in_arm = np.cumsum(on_arm) - 1
    return {
        "vertices": people["rest_vertices"].numpy()[:, on_arm],
        "heads": people["rest_bone_heads"].numpy()[:, bones],
        "faces": index_in_arm[arm_faces],
        "weights": weights[on_arm],
        "bones": np.array([body.bone_labels[bone].removesuffix(".R") for bone in bones]),
    }
