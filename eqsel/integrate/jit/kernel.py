"""The callable that `jit` gives."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from eqsel.program import Program
from eqsel.targets import Target
from eqsel.terms import EvaluationError, Function

from .. import inline_asm as inline
from . import steps
from .elements import Array, argument, checked, result_dtypes
from .loop import Loop, loaded

Shape = tuple[int, ...]


class Kernel:
    """Takes an array or a number for each parameter, by place or by name, and `out` for where the results go."""

    def __init__(self, function: Function, target: Target, is_single: bool, options: Mapping[str, Any]) -> None:
        self._types = {each.variable.name: each.variable.type for each in function.parameters}
        self._dtypes = list(map(result_dtypes, function.results))
        self._is_single, self._is_elementwise = is_single, steps.is_elementwise(function)
        self._function = steps.vectorised(function, target) if self._is_elementwise else function
        self._loop = cache(partial(_loop, self._function, target, options))
        self._loop(frozenset())

    @property
    def program(self) -> Program:
        """One step of the loop, when every argument is an array."""
        return self._loop(frozenset()).program

    def __repr__(self) -> str:
        return f"<kernel of {', '.join(self._types) or 'nothing'} for {self.program.target.name}>"

    def _arguments(self, by_place: Sequence[object], by_name: Mapping[str, object]) -> dict[str, Array]:
        given = dict(zip(self._types, by_place, strict=False), **by_name)
        if len(by_place) + len(by_name) != len(self._types) or given.keys() != self._types.keys():
            raise EvaluationError(f"give each parameter once: they are {', '.join(self._types) or 'none'}")
        return {name: argument(name, given[name], type_) for name, type_ in self._types.items()}

    def _blocks(self, arrays: Mapping[str, Array], numbers: frozenset[str]) -> tuple[Shape, int, list[Shape]]:
        """The rows, the parts of a step in each, and the results' shapes."""
        whole = steps.parts(self._function, numbers)
        sizes = {(each.shape[:-1], each.shape[-1] * whole / self._types[name].count) for name, each in arrays.items()}
        (rows, parts), *others = sizes or [((), float(whole))]
        if others or not parts.is_integer():
            found = ", ".join(f"{self._types[name].count} of {name} {each.shape}" for name, each in arrays.items())
            raise EvaluationError(f"the arrays' shapes do not go together: along the last axis, a step takes {found}")
        if parts % whole and not steps.can_stop(self._function, numbers, int(parts) % whole):
            lanes = self._types[name := next(iter(arrays))].count
            raise EvaluationError(
                f"the last results would need elements past the end: pad {name} to a multiple of {lanes}"
            )
        return rows, int(parts), [(*rows, int(parts) * each.type.count // whole) for each in self._function.results]

    def _outputs(self, out: Array | Sequence[Array] | None, shapes: Sequence[Shape], is_unsigned: bool) -> list[Array]:
        if out is None:
            return [np.empty(shape, each[is_unsigned]) for shape, each in zip(shapes, self._dtypes, strict=True)]
        given = list(out) if isinstance(out, tuple | list) else [out]
        if [isinstance(each, np.ndarray) and each.flags.writeable and each.shape for each in given] != list(shapes):
            raise EvaluationError(f"out must be a writable array for each result: {', '.join(map(str, shapes))}")
        results = self._function.results
        return [checked("out", np.asarray(each), result.type) for each, result in zip(given, results, strict=True)]

    def __call__(self, /, *by_place: object, out: Array | Sequence[Array] | None = None, **by_name: object) -> Any:
        values = self._arguments(by_place, by_name)
        arrays = {name: each for name, each in values.items() if each.ndim}
        numbers = frozenset(values.keys() - arrays.keys())
        loop, rows = self._loop(numbers), tuple[int, ...]()
        if self._is_elementwise:
            shape = _broadcast(arrays)
            values |= {name: np.broadcast_to(each, shape) for name, each in arrays.items() if each.shape != shape}
            shapes = [shape] * len(self._dtypes)
        else:
            rows, parts, shapes = self._blocks(arrays, numbers)
        outputs = self._outputs(out, shapes, {each.dtype.kind for each in arrays.values()} - {"b", "f"} == {"u"})
        inputs = [np.asarray(each, order="C") for each in values.values()]
        targets = (
            outputs
            if out is None
            else [each if _suits(each, inputs) else np.empty_like(each, order="C") for each in outputs]
        )
        if not rows or not parts % steps.parts(self._function, numbers):
            count = targets[0].size if self._is_elementwise else parts * int(np.prod(rows))
            loop.run(*[each.ctypes.data for each in (*inputs, *targets)], count)
        else:
            for row in np.ndindex(rows):
                loop.run(*[(each[row] if each.ndim else each).ctypes.data for each in (*inputs, *targets)], parts)
        for output, target in zip(outputs, targets, strict=True):
            if output is not target:
                output[...] = target
        return outputs[0] if self._is_single else tuple(outputs)


def _broadcast(arrays: Mapping[str, Array]) -> Shape:
    shapes = {each.shape for each in arrays.values()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        found = ", ".join(f"{name} {each.shape}" for name, each in arrays.items())
        raise EvaluationError(f"the arrays' shapes do not broadcast together: {found}") from None


def _suits(output: Array, inputs: Sequence[Array]) -> bool:
    """Whether the loop can write there. A step reads before it writes, so it may replace an input."""
    overlapping = (each for each in inputs if np.may_share_memory(each, output))
    is_in_step = (
        each.ndim and each.nbytes == output.nbytes and each.ctypes.data == output.ctypes.data for each in overlapping
    )
    return output.flags.c_contiguous and all(is_in_step)


def _loop(function: Function, target: Target, options: Mapping[str, Any], numbers: frozenset[str]) -> Loop:
    program = inline.select(steps.as_stored(function, numbers), target, invariant=numbers, **options)
    return loaded(program, numbers, steps.parts(function, numbers))
