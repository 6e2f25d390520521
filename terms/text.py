"""The text form of terms: the Python calls that build them. Reading it runs no Python."""

import ast
import keyword
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from . import access, floating, integers, vector
from .errors import EqselError, ReadError, suggestion
from .evaluator import lane_value
from .limits import check_size
from .op import LaneOp, Sign, StructuralOp
from .operations import HOMES, OPERATIONS, builder, operation
from .term import CONST, UNDEF, VAR, Op, Term, const, fold, from_bits, undef, use_counts, var, walk
from .types import SCALARS, vec

_DEEPEST = 16  # A deeper term gets a name, so that neither a person nor the reader has to follow it.
_LARGEST_INLINE = 48
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
}


_HELPERS: tuple[Callable[..., Any], ...] = (
    *(var, const, from_bits, undef, vec, vector.concat, access.ptradd),
    *(integers.ugt, integers.uge, integers.sgt, integers.sge, floating.fgt, floating.fge),
)
_BUILT_IN = {**SCALARS, **{helper.__name__: helper for helper in _HELPERS}}
_RESERVED = frozenset([*_BUILT_IN, *filter(builder, OPERATIONS), *HOMES])


def _builder(name: str) -> Any:
    return _BUILT_IN.get(name) or builder(name)


def _labels(ops: Iterable[Op]) -> dict[Op, str]:
    """Names each operation. A user's own gets underscores after its name if that belongs to another."""
    labels: dict[Op, str] = {}
    for op in dict.fromkeys(ops):
        name = op.name
        while operation(name) is not op and (name in _RESERVED or name in labels.values()):
            name += "_"
        labels[op] = name
    return labels


def _numbers(constant: Term, sign: Sign = "either") -> str | None:
    """Writes a constant as Python numbers. Returns None if a lane is an infinity or a NaN, which has no literal."""
    values = [bits if sign == "unsigned" else lane_value(bits, constant.type) for bits in constant.attrs]
    return repr(values if len(values) > 1 else values[0]) if all(map(math.isfinite, values)) else None


def _call(term: Term, text: Mapping[Term, str], labels: Mapping[Op, str]) -> str:
    """Writes one operation, given the text of its operands. A constant is a bare number where its type is implied."""
    op = term.op
    if op is VAR:
        return f"var({term.name!r}, {term.type!r})"
    if op is CONST:
        if numbers := _numbers(term):
            return f"const({numbers}, {term.type!r})"
        bits = ", ".join(map(hex, term.attrs))
        return f"from_bits({bits if term.value is not None else f'[{bits}]'}, {term.type!r})"
    words = [text[arg] for arg in term.args]
    if isinstance(op, LaneOp):
        first = 1 if op.signature.conditional else 0
        if any(arg.value is None for arg in term.args[first:]):
            for place, arg in enumerate(term.args):
                if place >= first and arg.value is not None:
                    words[place] = _numbers(arg, *op.reads[place : place + 1]) or text[arg]
        if op.signature.converts:
            words.append(repr(term.type.element))
    elif op is UNDEF or (isinstance(op, StructuralOp) and op.takes_type):
        words.append(repr(term.type))
    if isinstance(op, StructuralOp):
        words += [f"{name}={value!r}" for name, value in zip(op.attributes, term.attrs, strict=False)]
    return f"{labels[op]}({', '.join(words)})"


def _comment(term: Term) -> str:
    remark = term.op.remark(term) if isinstance(term.op, StructuralOp) and term.op.remark else ""
    return remark and f"  # {remark}"


def _lines(roots: Sequence[Term], *, declare: bool) -> Iterator[str]:
    terms = walk(roots)
    uses = use_counts(roots)
    names = Counter(term.name for term in terms if term.op is VAR)
    fresh = (name for index in count(1) if (name := f"t{index}") not in names)
    text: dict[Term, str] = {}
    depth: dict[Term, int] = {}
    labels = _labels(term.op for term in terms)

    def is_remarked(term: Term) -> bool:
        return term not in roots and bool(_comment(term))

    for term in terms:
        text[term], depth[term] = _call(term, text, labels), 1 + max((depth[arg] for arg in term.args), default=0)
        if term.op is VAR and not declare:
            text[term] = term.name
        elif term.op is VAR or depth[term] > _DEEPEST or (term.args and uses[term] > 1) or is_remarked(term):
            own = term.name if term.op is VAR else ""
            usable = own.isidentifier() and own.isascii() and not keyword.iskeyword(own) and own not in _RESERVED
            name = own if usable and names[own] == 1 and own not in labels.values() else next(fresh)
            yield f"{name} = {text[term]}{_comment(term)}"
            text[term], depth[term] = name, 0
    yield from (text[root] + (_comment(root) if depth[root] else "") for root in roots)


def show(term: Term) -> str:
    """Returns the text form less its declarations."""
    return "\n".join(_lines([term], declare=False))


def inline(term: Term) -> str:
    """Writes a term on one line. A small term is written out in full, however much of it is shared."""
    (size,) = fold([term], lambda _, sizes: min(1 + sum(sizes), _LARGEST_INLINE + 1))
    if size > _LARGEST_INLINE:
        *named, last = (line.partition("  # ")[0] for line in _lines([term], declare=False))
        return f"{last} where {'; '.join(named)}" if named else last
    text: dict[Term, str] = {}
    terms = walk([term])
    labels = _labels(inner.op for inner in terms)
    for inner in terms:
        text[inner] = inner.name if inner.op is VAR else _call(inner, text, labels)
    return text[term]


def to_text(*roots: Term) -> str:
    """Returns a line for each variable and each shared term, then one for each root."""
    return "\n".join(_lines(roots, declare=True)) + "\n"


def _guess(name: str, names: Mapping[str, Any]) -> str:
    return suggestion(name, [*names, *sorted(_RESERVED)])


def _operated(symbol: ast.AST, *operands: Any) -> Any:
    """Applies an operator. A binary one needs a term, since `1 << 10**9` or `"x" * 10**9` could fill memory."""
    if type(symbol) not in _OPERATORS:
        raise ReadError(f"{type(symbol).__name__} is not an operator on terms: call the operation by name")
    if len(operands) > 1 and not any(isinstance(operand, Term) for operand in operands):
        raise ReadError("an operator needs a term on one side")
    return _OPERATORS[type(symbol)](*operands)


def _called(builder: Any, operands: list[Any], options: Mapping[str, Any]) -> Any:
    """Version 1 of the text form writes every integer as signed, even one that its operation reads as unsigned."""
    typed = [operand for operand in operands if isinstance(operand, Term)]
    if isinstance(builder, LaneOp) and builder.reads and typed:
        operands = [const(x, typed[0].type) if isinstance(x, int) and x < 0 else x for x in operands]
    return builder(*operands, **options)


def _value(syntax: ast.expr, names: Mapping[str, Any]) -> Any:
    match syntax:
        case ast.Name(name):
            if name not in names and _builder(name) is None:
                raise ReadError(f"{name} is not defined{_guess(name, names) or f' (declare it, as in `{name}: i32`)'}")
            return names[name] if name in names else _builder(name)
        case ast.Call(ast.Name(name), args, keywords) if callable(called := names.get(name, _builder(name))):
            # A shuffle step names the instructions that do it. Only a target may choose those, so they are not read.
            options = {str(option.arg): _value(option.value, names) for option in keywords if option.arg != "encodings"}
            return _called(called, [_value(arg, names) for arg in args], options)
        case ast.Call(function):
            raise ReadError(f"{ast.unparse(function)} is not an operation{_guess(ast.unparse(function), {})}")
        case ast.BinOp(left, symbol, right):
            return _operated(symbol, _value(left, names), _value(right, names))
        case ast.UnaryOp(symbol, operand):
            return _operated(symbol, _value(operand, names))
        case ast.Compare():
            raise ReadError("terms have no sign, so name the comparison: eq, slt, ult or flt, and their like")
    return ast.literal_eval(syntax)


def from_text(text: str, operations: Iterable[LaneOp] = ()) -> tuple[Term, ...]:
    """Reads the roots that `to_text` wrote. A person may also write operators, and `x: i32` for a variable.

    The text may use every operation that eqsel ships, and a user's own `operations`.
    """
    check_size(text)
    try:
        statements = ast.parse(text.removeprefix("\ufeff")).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ReadError(f"not the text form of terms: {error}") from None
    names: dict[str, Any] = {"memory": access.memory} | {name: op for op, name in _labels(operations).items()}
    roots = []
    for statement in statements:
        try:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    names[name] = _value(value, names)
                case ast.AnnAssign(ast.Name(name), type_, None):
                    names[name] = var(name, _value(type_, names))
                case ast.Expr(ast.Tuple()):
                    raise ReadError("put `;` between several terms")
                case ast.Expr(value) if isinstance(root := _value(value, names), Term):
                    roots.append(root)
                case _:
                    raise ReadError("expected a term, `name = term` or `name: type`")
        except (EqselError, TypeError, ValueError, IndexError, AttributeError, RecursionError) as error:
            raise ReadError(f"line {statement.lineno}: {error}") from None
    return tuple(roots)
