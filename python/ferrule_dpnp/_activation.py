"""Puts our functions in the place of dpnp's, for the releases whose insides we know."""

import functools

from ._settings import MODE, log

KNOWN_RELEASES = ("0.20.0",)


@functools.cache
def activate(version: str | None) -> None:
    """`version` is None for a package that only has dpnp's name."""
    if MODE == "off" or version is None:
        return
    if version.partition("+")[0] not in KNOWN_RELEASES:
        log.warning(
            "ferrule: this release knows dpnp %s, not %s, so products, linear algebra and FFTs "
            "will fail on its GPUs. Set FERRULE_DPNP=off to hide this message.",
            " and ".join(KNOWN_RELEASES),
            version,
        )
        return
    from . import _blas, _fft, _lapack, _random

    for part in _blas, _fft, _lapack, _random:
        part.replace_functions()
