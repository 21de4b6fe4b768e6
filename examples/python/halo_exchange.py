"""Heat spreads over a plate whose rows are shared out among MPI ranks, each with a device.

mpiexec -n 2 python examples/python/halo_exchange.py
"""

from typing import Any

import dpctl
import dpnp
import numpy as np
from mpi4py import MPI

ROWS, COLUMNS, STEPS = 256, 256, 50


def relax(plate: Any) -> None:
    """One step of the five-point stencil, on all but the outermost cells."""
    plate[1:-1, 1:-1] = (
        plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
    ) / 4


world = MPI.COMM_WORLD
# The ranks of one machine take its devices in turn.
local_rank = world.Split_type(MPI.COMM_TYPE_SHARED).rank
devices = dpctl.select_default_device().sycl_platform.get_devices()
device = devices[local_rank % len(devices)]

# Each rank has its own rows, and a halo row above and below them.
whole = np.random.default_rng(1).random((ROWS + 2, COLUMNS), np.float32)
first, last = (ROWS * rank // world.size for rank in (world.rank, world.rank + 1))
plate = dpnp.asarray(whole[first : last + 2], device=device)
above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
below = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL

received = np.empty(COLUMNS, np.float32)
for _ in range(STEPS):
    relax(plate)
    # MPI cannot read device memory, so the edges go through the host. Copying a row first keeps
    # dpnp from downloading the whole plate.
    for edge, target, halo, source in (1, above, -1, below), (-2, below, 0, above):
        world.Sendrecv(plate[edge].copy().asnumpy(), target, recvbuf=received, source=source)
        if source != MPI.PROC_NULL:
            plate[halo] = dpnp.asarray(received, device=device)

print(f"Rank {world.rank} used {device.name} ({device.sycl_platform.name}).", flush=True)
if parts := world.gather(plate[1:-1].asnumpy()):
    for _ in range(STEPS):
        relax(whole)
    np.testing.assert_allclose(np.concatenate(parts), whole[1:-1], rtol=1e-5)
    print(f"The plate of {world.size} ranks agrees with NumPy.")
