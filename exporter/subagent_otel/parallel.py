"""Reading many sources in worker processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from subagent_otel.read.reader import Source
from subagent_otel.workers import Workers, chunks_of, processes_for

_Result = TypeVar("_Result")


def in_chunks(
    work: Callable[[Sequence[Source]], _Result], sources: Sequence[Source], workers: int = 0
) -> Iterator[_Result]:
    """`work` on one chunk of sources after another, in order. It and its results must pickle."""
    chunks = chunks_of(sources, lambda source: source.weight)
    weights = [sum(source.weight for source in chunk) for chunk in chunks]
    with Workers(work, processes_for(weights, workers)) as pool:
        yield from pool.map(chunks)
