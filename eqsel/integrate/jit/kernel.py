"""The callable that `jit` gives."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from eqsel.program import Program
from eqsel.targets import Target
from eqsel.terms import EvaluationError, Function
from eqsel.terms.op import Sign

from .. import inline_asm as inline
from . import steps
from .elements import Array, argument, checked, dtypes, result_dtype, sign_of
from .loop import Loop, loaded
from .signs import parameter_signs, result_sign

Shape = tuple[int, ...]


class Kernel:
    """Takes an array or a number for each parameter, by place or by name, and `out` for where the results go."""

    def __init__(self, function: Function, target: Target, is_single: bool, options: Mapping[str, Any]) -> None:
        self._types = {parameter.variable.name: parameter.variable.type for parameter in function.parameters}
        for result in function.results:
            dtypes(result.type)
        self._results, self._signs = function.results, parameter_signs(function.results)
        self._result_signs = cache(self._signs_of_results)
        self._is_single, self._is_elementwise = is_single, steps.is_elementwise(function)
        self._function = steps.vectorised(function, target) if self._is_elementwise else function
        self._loop = cache(partial(_loop, self._function, target, options))
        self._run_on_arrays = self._loop(frozenset()).run_on_arrays
        # These hold the dtypes of the arguments and the result of each call that passed, by its first dtype.
        self._passed_with_out: dict[object, tuple[np.dtype[Any], ...]] = {}
        self._passed_without_out: dict[object, tuple[np.dtype[Any], ...]] = {}

    @property
    def program(self) -> Program:
        """Returns one step of the loop, when every argument is an array."""
        return self._loop(frozenset()).program

    def __repr__(self) -> str:
        return f"<kernel of {', '.join(self._types) or 'nothing'} for {self.program.target.name}>"

    def _signs_of_results(self, arguments: tuple[Sign, ...]) -> list[Sign]:
        return [result_sign(result, dict(zip(self._types, arguments, strict=True))) for result in self._results]

    def _sign(self, name: str, given: object, array: Array) -> Sign:
        """A number that fits only one sign has that sign."""
        type_ = self._types[name]
        if array.ndim or not type_.is_int or type_.bits == 1:
            return sign_of(array) if array.ndim else "either"
        number = np.asarray(given).item()
        return "signed" if number < 0 else "unsigned" if number > type_.max_signed else sign_of(given)

    def _arguments(
        self, by_place: Sequence[object], by_name: Mapping[str, object]
    ) -> tuple[dict[str, Array], tuple[Sign, ...]]:
        given = dict(zip(self._types, by_place, strict=False), **by_name)
        if len(by_place) + len(by_name) != len(self._types) or given.keys() != self._types.keys():
            raise EvaluationError(f"give each parameter once: they are {', '.join(self._types) or 'none'}")
        values = {
            name: argument(name, given[name], type_, self._signs.get(name, "either"))
            for name, type_ in self._types.items()
        }
        signs = {name: self._sign(name, given[name], array) for name, array in values.items()}
        if any(sign != "either" and values[name].ndim for name, sign in signs.items()):  # As in NumPy, arrays decide.
            signs = {name: sign if values[name].ndim else "either" for name, sign in signs.items()}
        return values, tuple(signs.values())

    def _blocks(self, arrays: Mapping[str, Array], numbers: frozenset[str]) -> tuple[Shape, int, list[Shape]]:
        """Returns the rows, the parts of a step in each, and the results' shapes."""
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
        return rows, int(parts), [(*rows, int(parts) * result.type.count // whole) for result in self._function.results]

    def _outputs(
        self, out: Array | Sequence[Array] | None, shapes: Sequence[Shape], arguments: tuple[Sign, ...]
    ) -> list[Array]:
        signs = self._result_signs(arguments)
        if out is None:
            is_unsigned = {*arguments} - {"either"} == {"unsigned"}
            return [
                np.empty(shape, result_dtype(result, sign, is_unsigned=is_unsigned))
                for shape, result, sign in zip(shapes, self._results, signs, strict=True)
            ]
        given = list(out) if isinstance(out, tuple | list) else [out]
        if [isinstance(each, np.ndarray) and each.flags.writeable and each.shape for each in given] != list(shapes):
            raise EvaluationError(f"out must be a writable array for each result: {', '.join(map(str, shapes))}")
        return [
            checked("out", np.asarray(array), result.type, sign)
            for array, result, sign in zip(given, self._results, signs, strict=True)
        ]

    def __call__(self, /, *by_place: Any, out: Array | Sequence[Array] | None = None, **by_name: object) -> Any:
        """The checks take far longer than a short loop, so a plain call like an earlier one goes without them."""
        passed = self._passed_without_out if out is None else self._passed_with_out
        try:
            known = passed.get(by_place[0].dtype)
        except (AttributeError, IndexError, TypeError):  # There is no first argument that is a NumPy array.
            known = None
        if known and not by_name:
            result = np.empty(by_place[0].shape, known[-1]) if out is None else out
            if self._run_on_arrays(*by_place, result, known):
                return result
        result = self._checked_call(by_place, by_name, out)
        arrays: tuple[Any, ...] = *by_place, result if out is None else out
        if self._is_single and self._is_elementwise and by_place and not by_name and _are_as_stored(arrays):
            passed[by_place[0].dtype] = tuple(array.dtype for array in arrays)
        return result

    def _checked_call(
        self, by_place: Sequence[object], by_name: Mapping[str, object], out: Array | Sequence[Array] | None
    ) -> Any:
        values, signs = self._arguments(by_place, by_name)
        arrays = {name: each for name, each in values.items() if each.ndim}
        numbers = frozenset(values.keys() - arrays.keys())
        loop, rows = self._loop(numbers), tuple[int, ...]()
        if self._is_elementwise:
            shape = _broadcast(arrays)
            values |= {name: np.broadcast_to(each, shape) for name, each in arrays.items() if each.shape != shape}
            shapes = [shape] * len(self._results)
        else:
            rows, parts, shapes = self._blocks(arrays, numbers)
        outputs = self._outputs(out, shapes, signs)
        inputs = [np.asarray(value, order="C") for value in values.values()]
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


def _are_as_stored(values: Sequence[object]) -> bool:
    """A number may be converted to its parameter's type, but an array with axes must have that type already."""
    return all(isinstance(value, np.ndarray) and value.ndim for value in values)


def _broadcast(arrays: Mapping[str, Array]) -> Shape:
    shapes = {array.shape for array in arrays.values()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        found = ", ".join(f"{name} {each.shape}" for name, each in arrays.items())
        raise EvaluationError(f"the arrays' shapes do not broadcast together: {found}") from None


def _suits(output: Array, inputs: Sequence[Array]) -> bool:
    """Tells whether the loop can write there. A step reads before it writes, so it may replace an input."""
    overlapping = (given for given in inputs if np.may_share_memory(given, output))
    is_in_step = (
        each.ndim and each.nbytes == output.nbytes and each.ctypes.data == output.ctypes.data for each in overlapping
    )
    return output.flags.c_contiguous and all(is_in_step)


def _loop(function: Function, target: Target, options: Mapping[str, Any], numbers: frozenset[str]) -> Loop:
    program = inline.select(steps.as_stored(function, numbers), target, invariant=numbers, **options)
    return loaded(program, numbers, steps.parts(function, numbers))
