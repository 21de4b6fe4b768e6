"""What the variable FERRULE_DPNP asks for."""

import logging
import os

log = logging.getLogger("ferrule")

_MODES = {"": "on", "1": "on", "0": "off"} | {it: it for it in ("on", "off", "host", "tf32")}


def _mode() -> str:
    given = os.environ.get("FERRULE_DPNP", "")
    mode = _MODES.get(given.strip().lower())
    if mode is None:
        log.warning("ferrule: FERRULE_DPNP is %r, not on, off, host or tf32, so it is on", given)
    return mode or "on"


MODE = _mode()
