"""A plan as a C function, and a header of those. It is also C++, CUDA and HIP."""

import re
from collections.abc import Iterator, Sequence

from eqsel.targets.dialect import Dialect
from eqsel.terms import Type, UnsupportedError, f32, f64, mem, ptr

from .plan import Action, Join, Literal, Plan, Slice, Statement, Variable
from .templates import template

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl const constexpr continue
decltype default delete do double else enum explicit export extern false float for friend goto if inline int long
main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register restrict
return short signed sizeof static static_assert struct switch template this throw true try typedef typeid typename
typeof union unsigned using virtual void volatile while xor xor_eq char8_t char16_t char32_t wchar_t co_await co_return
co_yield concept const_cast consteval constinit dynamic_cast reinterpret_cast requires static_cast thread_local
typeof_unqual linux unix NULL"""
_TAKEN = re.compile(
    r"(__|_[A-Y]|(?i:eqsel_)).*|(u?int\w*|size|ptrdiff)_t|(U?INT\w*|PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)_(MIN|MAX|C|WIDTH)"
)
"""The names that belong to the compiler, to `stdint.h` or to the header itself. Those of C++ start with `_Z`."""
_START = """#pragma once
#include <stdint.h>

#if !({required})
#error "this header is for {target}"
#endif
"""


def _lane(type_: Type) -> str:
    """Floats of 16 bits travel as their bits, as no one type for them is known to every compiler."""
    names = {f32: "float", f64: "double"}
    return names.get(type_.element) or (f"uint{type_.bits}_t" if type_.bits <= 64 else "__uint128_t")


def c_type(type_: Type, dialect: Dialect) -> str:
    if type_.scalable:
        return dialect.c_type(type_)
    if type_.lanes:
        return f"eqsel_{'f' if type_.element in (f32, f64) else 'u'}{type_.bits}x{type_.lanes}"
    return _lane(type_)


def _is_vector(type_: Type, dialect: Dialect) -> bool:
    """A type is a vector of the compiler's if one register holds it, and otherwise a struct."""
    is_held = dialect.target.holds(type_.with_bits(type_.bits))
    return dialect.has_vector_types and type_.size.bit_count() == 1 and is_held


def _zero_extended(result: Variable, type_: Type, dialect: Dialect) -> Iterator[str]:
    """The code leaves copies of the sign above a lane of an odd width, and C's lanes are unsigned."""
    if type_.lanes and not type_.scalable and type_.bits < result.type.bits:
        mask = f"(({_lane(result.type)})-1 >> {result.type.bits - type_.bits})"
        if _is_vector(result.type, dialect):
            yield f"{_name(result)} &= ({_lane(result.type)}){mask};"
        else:
            yield f"for (int at = 0; at < {type_.lanes}; at++) {_name(result)}.lane[at] &= {mask};"


def _definition(type_: Type, dialect: Dialect) -> str:
    name, size = c_type(type_, dialect), type_.size // 8
    if _is_vector(type_, dialect):
        shape = f"{_lane(type_)} {name} __attribute__((vector_size({size})))"
    else:
        shape = f"struct {{ {_lane(type_)} lane[{type_.lanes}]; }} {name}"
    return f"#ifndef {name.upper()}\n#define {name.upper()}\ntypedef {shape};\n#endif\n"


def _name(variable: Variable) -> str:
    return f"v{variable.number}"


def _copy(to: Variable, at: int, source: Variable, offset: int) -> str:
    size = min(to.type.size // 8 - at, source.type.size // 8 - offset)
    ends = [
        f"(char *)&{_name(each)} + {start}" if start else f"&{_name(each)}"
        for each, start in ((to, at), (source, offset))
    ]
    return f"__builtin_memcpy({ends[0]}, {ends[1]}, {size});"


def _asm(statement: Statement, dialect: Dialect) -> Iterator[str]:
    outputs, inputs = [], []
    for operand in statement.operands:
        constraint = operand.constraint(dialect, "c")
        if operand.after:
            start = f" = {_name(operand.before)}" if operand.before else ""
            yield f"{c_type(operand.type, dialect)} {_name(operand.after)}{start};"
            access = ("+" if operand.before else "=") + ("&" if statement.is_early else "")
            outputs.append(f'"{access}{constraint}"({_name(operand.after)})')
        elif operand.before:
            inputs.append(f'"{constraint}"({_name(operand.before)})')
    clobbers = statement.clobbers(dialect, "c")
    lists = ", ".join(outputs), ", ".join(inputs), ", ".join(f'"{clobber}"' for clobber in clobbers)
    text = '\\n\\t"\n          "'.join(template(statement, dialect, "c"))
    volatile = " __volatile__" if statement.reads_memory or statement.has_effects else ""
    gap = "\n         " if len(statement.lines) > 1 else ""
    rest = "".join(f"{gap} : {each}" for each in lists).rstrip(" :\n")
    yield f'__asm__{volatile}("{text}"{rest});'


def _action(action: Action, dialect: Dialect) -> Iterator[str]:
    if isinstance(action, Statement):
        yield from _asm(action, dialect)
        return
    to = action.to
    declared = f"{c_type(to.type, dialect)} {_name(to)}"
    match action:
        case Literal(_, content) if to.type.lanes:
            yield f"{declared} = {{{', '.join(map(str, content))}}};"
        case Literal(_, content):
            bits = f"{_lane(to.type.with_bits(to.type.bits))} bits{to.number} = {int.from_bytes(content, 'little'):#x};"
            yield f"{declared}; {bits} __builtin_memcpy(&{_name(to)}, &bits{to.number}, {len(content)});"
        case Slice(_, source, offset):
            if to.type.size > source.type.size:
                declared += " = {0}" if to.type.lanes else " = 0"
            yield f"{declared}; {_copy(to, 0, source, offset)}"
        case Join(_, parts):
            yield f"{declared};"
            for at, part in enumerate(parts):
                yield _copy(to, sum(each.type.size for each in parts[:at]) // 8, part, 0)


def _inputs(action: Action) -> Iterator[Variable]:
    if isinstance(action, Statement):
        yield from (operand.before for operand in action.operands if operand.before)
    elif isinstance(action, Slice):
        yield action.source


def _outputs(action: Action) -> Iterator[Variable]:
    if isinstance(action, Statement):
        yield from (operand.after for operand in action.operands if operand.after)
    else:
        yield action.to


def function(plan: Plan, name: str) -> str:
    """Returns the function with the types that it needs.

    Of several results, each is stored through a pointer that follows the arguments.
    """
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in _KEYWORDS.split() or _TAKEN.fullmatch(name):
        raise UnsupportedError(f"C cannot take {name!r} as the name of a function")
    source, dialect = plan.function, plan.dialect
    pointer = "void *" if any(each.type is mem for each in source.results) else "const void *"
    parameters, body = [], []
    for parameter, variable in zip(source.parameters, plan.parameters, strict=True):
        remark = f" /* {re.sub(r'[^A-Za-z0-9_.]', '_', parameter.variable.name)} */"
        if parameter.variable.type is ptr:
            parameters.append(f"{pointer}p{variable.number}{remark}")
            body.append(f"uint64_t {_name(variable)} = (uint64_t)p{variable.number};")
        else:
            parameters.append(f"{c_type(variable.type, dialect)} {_name(variable)}{remark}")
    used = {*plan.results, *(variable for action in plan.actions for variable in _inputs(action))}
    body += [f"(void){_name(parameter)};" for parameter in plan.parameters if parameter not in used]
    body += [line for action in plan.actions for line in _action(action, dialect)]
    kinds = [result.type for result in source.results if result.type is not mem]
    for kind, result in zip(kinds, plan.results, strict=True):
        body += _zero_extended(result, kind, dialect)
    results = [
        ("void *", f"(void *){_name(each)}") if kind is ptr else (c_type(each.type, dialect), _name(each))
        for kind, each in zip(kinds, plan.results, strict=True)
    ]
    if len(results) == 1:
        body.append(f"return {results[0][1]};")
    else:
        parameters += [f"{type_} *result{at}" for at, (type_, _) in enumerate(results)]
        body += [f"*result{at} = {value};" for at, (_, value) in enumerate(results)]
    made = (variable for action in plan.actions for variable in _outputs(action))
    types = dict.fromkeys(variable.type for variable in (*plan.parameters, *made))
    returned = results[0][0] if len(results) == 1 else "void"
    head = f"{dialect.qualifiers}\n{returned} {name}({', '.join(parameters) or 'void'})"
    definitions = dict.fromkeys(_definition(type_, dialect) for type_ in types if type_.lanes and not type_.scalable)
    return "".join([*definitions, f"{head} {{\n", *(f"  {line}\n" for line in body), "}\n"])


def file(dialect: Dialect, functions: Sequence[str]) -> str:
    definition = re.compile(r"#ifndef .*?#endif\n", re.S)
    types = dict.fromkeys(each for text in functions for each in definition.findall(text))
    start = _START.format(required=dialect.required(), target=re.sub(r"[^\w+.-]", "_", dialect.target.name))
    return "\n".join([start + dialect.preamble, "".join(types), *(definition.sub("", each) for each in functions)])
