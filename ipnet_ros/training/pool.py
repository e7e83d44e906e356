"""A replay buffer of recent samples, for a GPU that learns faster than the CPUs can simulate."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import torch

from ipnet_ros.networks.ipnet.loss import Batch


def pooled(
    fresh: Generator[Batch, None, None], capacity: int
) -> Generator[tuple[Batch, bool], None, None]:
    """Yields batches drawn at random from the newest `capacity` samples of `fresh`.

    With each comes whether a fresh batch entered the pool just before. It waits for the first
    fresh batch only; a thread fetches the later ones.
    """
    first = next(fresh)
    any_tensor = next(iter(first.values()))
    batch_size = len(any_tensor)
    slots = max(1, capacity // batch_size)  # The pool is a ring of whole batches.
    pool = {
        name: tensor.new_empty(slots * batch_size, *tensor.shape[1:])
        for name, tensor in first.items()
    }
    received = 0
    try:
        with ThreadPoolExecutor(1) as fetcher:
            pending = fetcher.submit(lambda: first)
            while True:
                is_fresh = pending.done() or received == 0
                if is_fresh:
                    start = received % slots * batch_size
                    for name, tensor in pending.result().items():
                        pool[name][start : start + batch_size] = tensor
                    received += 1
                    pending = fetcher.submit(next, fresh)
                filled = min(received, slots) * batch_size
                rows = torch.randint(filled, (batch_size,), device=any_tensor.device)
                batch = {name: kept.index_select(0, rows).float() for name, kept in pool.items()}
                yield batch, is_fresh
    finally:
        fresh.close()
