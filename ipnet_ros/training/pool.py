"""Recent samples kept for reuse, as a GPU learns many times faster than a machine's cores simulate."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import torch

from ipnet_ros.networks.ipnet.loss import Batch


def pooled(
    fresh: Generator[Batch, None, None], capacity: int
) -> Generator[tuple[Batch, bool], None, None]:
    """Batches drawn at random from the newest `capacity` samples, and whether a fresh batch joined them first.

    Only the first fresh batch is waited for.
    """
    first = next(fresh)
    size = len(next(iter(first.values())))
    slots = max(1, capacity // size)
    pool = {
        name: tensor.new_empty(slots * size, *tensor.shape[1:]) for name, tensor in first.items()
    }
    device, taken = next(iter(pool.values())).device, 0
    try:
        with ThreadPoolExecutor(1) as fetcher:
            coming = fetcher.submit(lambda: first)
            while True:
                if has_come := coming.done() or not taken:
                    for name, tensor in coming.result().items():
                        pool[name].narrow(0, taken % slots * size, size).copy_(tensor)
                    coming, taken = fetcher.submit(next, fresh), taken + 1
                rows = torch.randint(min(taken, slots) * size, (size,), device=device)
                yield (
                    {name: kept.index_select(0, rows).float() for name, kept in pool.items()},
                    has_come,
                )
    finally:
        fresh.close()
