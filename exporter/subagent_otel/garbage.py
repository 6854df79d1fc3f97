"""Python's search for garbage."""

import gc


def collect_garbage_seldom() -> None:
    """Reading makes millions of objects, and few cycles. It is only for a process that is all ours."""
    gc.set_threshold(200_000, 20, 20)
    gc.enable()
