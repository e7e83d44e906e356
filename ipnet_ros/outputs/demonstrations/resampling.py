"""Values that were measured at a camera's stamps, at other times."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp


def interpolated(times: np.ndarray, stamps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` (N, ...) at `times` (M,), along straight lines. The first and last ones are held."""
    columns = values.reshape(len(stamps), -1).T
    resampled = np.stack([np.interp(times, stamps, column) for column in columns], axis=-1)
    return resampled.reshape(len(times), *values.shape[1:])


def interpolated_poses(times: np.ndarray, stamps: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The same for poses (N, 4, 4), which turn the shortest way."""
    resampled = interpolated(times, stamps, poses)
    if len(stamps) > 1:
        turning = Slerp(stamps, Rotation.from_matrix(poses[:, :3, :3]))
        resampled[:, :3, :3] = turning(np.clip(times, stamps[0], stamps[-1])).as_matrix()
    return resampled


def nearest_rows(times: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """For each time, the index of the nearest of the rising `stamps`."""
    return np.searchsorted((stamps[:-1] + stamps[1:]) / 2, times)


def runs_of(flags: np.ndarray) -> list[slice]:
    """Each unbroken stretch in which `flags` (N,) are true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(int(start), int(end)) for start, end in edges.reshape(-1, 2)]
