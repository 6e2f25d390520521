"""A function: results, and how they and their inputs travel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from .access import memory
from .assumptions import Assumption, Dereferenceable, subject
from .errors import TermTypeError, UnsupportedError
from .limits import check_operations
from .term import VAR, Term, substitute, variables, walk
from .threads import Space
from .types import MAX_BITS, Type, i1, mem

Extension = Literal["zeroext", "signext"] | None
Linkage = Literal["global", "weak", "local"]


@dataclass(frozen=True)
class Symbol:
    """How the linker is to treat a name."""

    linkage: Linkage = "global"
    visibility: Literal["default", "hidden", "protected"] = "default"
    section: str = ""
    alignment: int = 1
    comdat: str = ""  # This names a group of which the linker keeps one copy.


class Variable(NamedTuple):
    """A global variable of a module, or on a GPU any other storage that has an address."""

    name: str
    symbol: Symbol
    size: int
    content: bytes  # Zeros fill the rest of its size.
    is_constant: bool
    space: Space = "global"
    is_external: bool = False  # Another module defines it, or the launch does if it is in shared memory.


class Launch(NamedTuple):
    """What a GPU kernel promises of its launches, and asks of them."""

    most_threads: int = 1024  # This is the size of the largest block.
    directives: tuple[tuple[str, str], ...] = ()  # These are PTX's, such as `maxntid`, each with its numbers.
    has_whole_blocks: bool = False  # The grid is a multiple of the block.


@dataclass(frozen=True)
class Traits:
    """What a function asks of its code, apart from its results. `llvm/properties.py` lists their sources."""

    triple: str = ""
    layout: str = ""  # This is LLVM's data layout.
    cpu: str = ""
    features: frozenset[str] = frozenset()  # Each starts with + or -.
    vscales: tuple[int, int] = (0, 0)  # vscale lies between these two bounds, of which 0 is no bound.
    widest_argument: int = 1 << 32  # x86 may split a vector of more bits.
    flushed: frozenset[Type] = frozenset()  # The denormals of these floats are not kept.
    maybe_flushed: frozenset[Type] = frozenset()  # Of those, these have a dynamic mode, or another for results.
    is_fastcc: bool = False
    protections: frozenset[str] = frozenset()  # The object file announces these protections of control flow.
    has_landing_pad: bool = False  # Its first instruction marks it as a target of indirect calls.
    signing_key: str = ""  # This key signs the return address.
    frame_pointer: str = "none"
    probes_stack: bool = False
    has_red_zone: bool = True
    avoids_floats: bool = False  # It may touch no float or vector register.
    uses_threads: bool = False  # It was read with the operations of `threads.py`, so only a GPU can run it.
    launch: Launch | None = None  # Only a GPU kernel has one.
    code_object_version: int = 6  # This is the version of AMD's format for object files.


@dataclass(frozen=True)
class Parameter:
    variable: Term
    extension: Extension = None  # Without one, the bits above a narrow integer are junk.
    is_result_address: bool = False  # This is LLVM's `sret`.
    in_aggregate: bool = False  # It is a member of a struct or array that is passed by value.
    is_unaliased: bool = False  # This is LLVM's `noalias`.
    space: Space = "generic"  # A kernel's pointer is declared to point into this.
    special: str = ""  # A GPU supplies this value, and no caller passes it.
    storage: Variable | None = None  # The parameter is the address of this, within its space.

    @property
    def is_passed(self) -> bool:
        """Tells whether it stands for an argument, which may be a struct that is passed by value."""
        return not self.special and (self.storage is None or self.storage.space == "parameter")


@dataclass(frozen=True)
class Function:
    """A function that writes memory has the final memory among its results."""

    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Term, ...]
    extension: Extension = None  # It applies to a result that is a single narrow integer.
    symbol: Symbol = Symbol()
    assumptions: tuple[Assumption, ...] = ()  # On any other input, the function may do anything.
    # Each pair is a result and an alternative to it. They differ only on inputs where LLVM's result is poison.
    stand_ins: tuple[tuple[Term, Term], ...] = ()
    traits: Traits = Traits()
    aliases: tuple[tuple[str, Symbol], ...] = ()  # These are its other names.
    poison: tuple[tuple[Term, Term], ...] = ()  # A lone result comes with a condition under which it may be anything.

    def __post_init__(self) -> None:
        declared = [parameter.variable for parameter in self.parameters]
        if not all(isinstance(term, Term) for term in (*declared, *self.results)):
            raise TermTypeError(f"a function's parameters and results are terms, not {(*declared, *self.results)!r}")
        if any(variable.op is not VAR or variable.type is mem for variable in declared):
            raise TermTypeError("a parameter is a variable, and memory is `eqsel.memory`, which is not a parameter")
        for name, count in Counter(variable.name for variable in declared).items():
            if count > 1:
                types = " and ".join(str(variable.type) for variable in declared if variable.name == name)
                raise TermTypeError(f"{count} parameters are named {name}: {types}")
        for assumption in self.assumptions:
            is_condition = isinstance(assumption, Term) and assumption.type.element is i1
            if not is_condition and not isinstance(assumption, Dereferenceable):
                raise TermTypeError(f"an assumption is a condition, such as in_range(x, 0, 9), and not {assumption!r}")
        terms, inputs = walk(self.results), {*declared, memory}
        check_operations(sum(-(-term.type.size // 128) or 1 for term in terms if term.args))
        for term in (*terms, *walk(map(subject, self.assumptions))):
            if term.op is VAR and term not in inputs:
                raise TermTypeError(f"{term.name} is neither a parameter nor `eqsel.memory`")
            if term.type.bits > MAX_BITS:
                raise UnsupportedError(f"{term.type} has lanes of over {MAX_BITS} bits")
        _check_memory(terms, [result for result in self.results if result.type is mem])

    @property
    def globals(self) -> list[Variable]:
        """Returns the variables of the module whose addresses it uses."""
        stored = (parameter.storage for parameter in self.parameters if parameter.storage)
        return [variable for variable in stored if variable.space not in ("parameter", "private")]

    @property
    def other_reading(self) -> "Function":
        """Returns the function with its stand-ins for results, which is how its flags allow it to be read."""
        return replace(self, results=substitute(self.results, dict(self.stand_ins)), stand_ins=())

    @staticmethod
    def of(results: Term | Sequence[Term], name: str = "f") -> "Function":
        """Returns the function whose parameters are the results' variables, in the order of their names."""
        results = tuple(results) if isinstance(results, Sequence) else (results,)
        if not all(isinstance(result, Term) for result in results):
            raise TermTypeError(f"expected a term, a tuple of terms or a function, not {results!r}")
        inputs = sorted(
            (variable for variable in variables(results) if variable.type is not mem),
            key=lambda variable: variable.name,
        )
        return Function(name, tuple(map(Parameter, inputs)), results)


def _check_memory(terms: Sequence[Term], finals: Sequence[Term]) -> None:
    """Checks that there is one chain of writes and that nothing reads an old state, as a machine has one memory."""
    writes = [term for term in terms if term.type is mem and term.args]
    states = [memory, *writes]
    if [write.args[0] for write in writes] != states[:-1] or (writes and list(finals) != states[-1:]):
        raise UnsupportedError("each store must take the memory that the last one gave, and the last must be a result")
    age = {state: index for index, state in enumerate(states)}
    for term in terms:
        if term.type is not mem:
            age[term] = max((age[arg] for arg in term.args), default=0)
            if term.args and term.args[0].type is mem and age[term] > age[term.args[0]]:
                raise UnsupportedError("a load depends on a store, yet reads the memory from before that store")
