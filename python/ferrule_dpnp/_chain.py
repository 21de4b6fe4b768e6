"""The commands that stand for one of dpnp's calls."""

from collections.abc import Sequence

from dpctl import SyclEvent, SyclQueue
from dpctl.utils import SequentialOrderManager
from dpnp.tensor import usm_ndarray
from dpnp.tensor._tensor_impl import _copy_usm_ndarray_into_usm_ndarray

# The host task that keeps a command's arrays alive, and the command itself.
Events = tuple[SyclEvent, SyclEvent]


class Chain:
    """Each command follows the one before it, and the first follows the call's dependencies."""

    def __init__(self, queue: SyclQueue, depends: Sequence[SyclEvent]) -> None:
        self.queue = queue
        self.depends = list(depends)
        self._last: Events | None = None

    def __enter__(self) -> "Chain":
        return self

    def __exit__(self, *_: object) -> None:
        self.hand_over()

    def add(self, events: Events) -> None:
        self.hand_over()
        self._last, self.depends = events, [events[1]]

    def hand_over(self) -> None:
        """Tells dpctl of a command that dpnp will not hear of, so that it is waited for at exit."""
        if self._last:
            SequentialOrderManager[self.queue].add_event_pair(*self._last)
            self._last = None

    def wait(self) -> None:
        self.hand_over()
        SyclEvent.wait_for(self.depends)
        self.depends = []

    def end(self) -> Events:
        """Gives the last command's events, for dpnp."""
        if self._last is None:
            self.wait()
        events, self._last = self._last, None
        return events or (SyclEvent(), SyclEvent())

    def empty(self, shape: tuple[int, ...], dtype: object) -> usm_ndarray:
        return usm_ndarray(shape, dtype, buffer="device", buffer_ctor_kwargs={"queue": self.queue})

    def copy(self, source: usm_ndarray, target: usm_ndarray | None = None) -> usm_ndarray:
        """With no target, it makes a new array in C order."""
        if target is None:
            target = self.empty(source.shape, source.dtype)
        self.add(_copy_usm_ndarray_into_usm_ndarray(source, target, self.queue, self.depends))
        return target
