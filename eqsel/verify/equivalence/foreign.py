"""One side of a comparison, for code that anyone wrote. It has a stack and constants, and is known only in part."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from eqsel.terms import UnsupportedError, lookup
from eqsel.terms import primitives as p
from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE, STORE, base_and_offset
from eqsel.terms.op import operand_orders
from eqsel.terms.term import Term, from_bits, node, part_of, var, walk
from eqsel.terms.types import Type, i1, i8, i64, mem

from .behaviour import FALSE, MISALIGNED, TRUE, Flattener
from .fields import Fields
from .simplifying import Simplifier

_ACCESSES = LOAD, MASKED_LOAD, STORE, MASKED_STORE
_GUESS = var("unknown", mem)


class Alignment(NamedTuple):
    """An address leaves this remainder when it is divided by this power of two."""

    modulus: int = 1
    remainder: int = 0

    def after(self, size: int) -> "Alignment":
        return Alignment(self.modulus, (self.remainder + size) % self.modulus)

    def is_multiple_of(self, size: int) -> bool:
        return self.modulus >= size and self.remainder % size == 0


class Constant(NamedTuple):
    content: bytes
    alignment: Alignment
    offset: int  # This is from the start of its section.


class PrivateAccess(NamedTuple):
    """An access to the stack or to a constant."""

    offset: int
    size: int
    on: Term
    align: int
    writes: bool = False


class ForeignFlattener(Flattener):
    """The stack and the constants are apart from all that the source can reach, so they are kept out of its memory."""

    def __init__(self, simple: Simplifier, vscale: int, *, division_traps: bool) -> None:
        super().__init__(simple, vscale)
        self._division_traps = division_traps
        self.runs = TRUE  # This holds where the branches so far lead to the code that is being flattened.
        self.guesses: dict[Term, str] = {}
        self._constants: dict[Term, Constant] = {}
        self._stacked: dict[int, Term] = {}
        self._stack_accesses: list[PrivateAccess] = []
        # Each pairs what would go wrong with the condition that rules it out.
        self.required: list[tuple[str, Term]] = []
        self._reached: dict[
            Term, bool
        ] = {}  # This says whether a term depends on the address of the stack or a constant.
        self.stack = self.opaque_address("the stack's address")

    def guess(self, bits: int, what: str) -> Fields:
        """Returns bits that a proof may not depend on, and nor may a counterexample."""
        if bits <= 0:
            return ()
        variable = part_of(_GUESS, len(self.guesses), i1.with_bits(bits))
        self.guesses[variable] = what
        return self.simple.fields(variable)

    def unknown(self, bits: int, what: str) -> Term:
        return self.simple.built(self.guess(bits, what))

    def opaque_address(self, what: str) -> Term:
        """Makes an address that only the linker or the loader knows."""
        self._reached[address := self.unknown(64, what)] = True
        return address

    def _is_private(self, address: Term) -> bool:
        for term in walk([address], self._reached):
            self._reached[term] = any(self._reached[arg] for arg in term.args)
        return self._reached[address]

    def constant(self, name: str, content: Constant) -> Term:
        self._constants[address := self.opaque_address(f"the address of {name}")] = content
        return address

    def guard(self, runs: Term) -> None:
        """Starts on code that runs only where `runs` holds.

        An access or a division depends on that condition, so what was flattened under the last one is forgotten.
        """
        self.runs = runs
        self._flat = {term: flat for term, flat in self._flat.items() if term is flat}

    def scalar(self, root: Term) -> Term:
        """No term stands for the stack's state, so the result of an access to the stack must not be cached."""
        known, accesses = len(self._flat), len(self._stack_accesses)
        flat = super().scalar(root)
        if len(self._stack_accesses) > accesses:
            added = [self._flat.popitem() for _ in range(len(self._flat) - known)]
            self._flat.update((value, value) for _, value in added)
        return flat

    def _guarded(self, term: Term, runs: Term) -> Term:
        """Makes an access or a division harmless where `runs` is false."""
        op, args = term.op, term.args
        if op in p.DIVISIONS:
            return term.with_args([args[0], self.simple(p.select, term.type, runs, args[1], from_bits(1, term.type))])
        if op in (MASKED_LOAD, MASKED_STORE):
            at = 2 if op is MASKED_LOAD else 3
            return term.with_args([*args[:at], self.simple(p.and_, i1, args[at], runs), *args[at + 1 :]])
        if op is LOAD:
            return node(MASKED_LOAD, term.type, (*args, runs, from_bits(0, term.type)), term.attrs)
        return node(MASKED_STORE, term.type, (*args, runs), term.attrs) if op is STORE else term

    def _either_place(self, access: Term) -> Term:
        """Splits an access at a selected address in two. Code without branches points an unwanted access elsewhere."""
        (state, _, *rest), (base, offset) = access.args, base_and_offset(access.args[1])
        on, *places = base.args
        first, second = (self.simple.offset(place, offset) for place in places)
        taken = self._made(self._guarded(access.with_args([state, first, *rest]), on))
        other = access.with_args([taken if access.type is mem else state, second, *rest])
        left = self._made(self._guarded(other, self.simple(p.xor, i1, on, TRUE)))
        return left if access.type is mem else self.simple(p.select, access.type, on, taken, left)

    def _made(self, term: Term) -> Term:
        if term.op in p.DIVISIONS and not self._division_traps:
            other = self.unknown(term.type.bits, "a division that is undefined in the source")
            return self.simple(p.select, term.type, self._where_it_traps(term), other, self.simple.make(term))
        if self.runs is not TRUE:
            term = self._guarded(term, self.runs)
        if term.op in _ACCESSES and base_and_offset(term.args[1])[0].op is p.select and self._is_private(term.args[1]):
            return self._either_place(term)
        if term.op in (LOAD, MASKED_LOAD) and self._is_private(term.args[1]):
            guard = term.args[2:]
            on = guard[0] if guard else TRUE
            value = self._private_read(term.args[1], term.type, on, term.attrs[0])
            return self.simple(p.select, term.type, on, value, guard[1]) if guard else value
        if term.op in (STORE, MASKED_STORE) and self._is_private(term.args[1]):
            self.push(*term.args[1:], align=term.attrs[0])
            return term.args[0]
        return super()._made(term)

    @contextmanager
    def perhaps_reading(self, what: str) -> Iterator[None]:
        """The reads within give their values, but it is not known which of them could fault."""
        reads, known = self.behaviour.reads, len(self.behaviour.reads)
        yield
        for read in list(reads)[known:]:
            del reads[read]
            reads[read._replace(on=self.simple(p.and_, i1, read.on, self.unknown(1, what)))] = None

    def forbid(self, fault: str, where: Term) -> None:
        if where is not FALSE:
            self.required.append((fault, self.simple(p.xor, i1, where, TRUE)))

    def _doubt(self, fault: str, where: Term, reason: str) -> None:
        """The fault may happen, so the code is neither proved nor refuted."""
        self.forbid(fault, self.simple(p.and_, i1, where, self.unknown(1, reason)))

    def require_aligned(self, alignment: Alignment, access: PrivateAccess) -> None:
        if alignment.remainder % min(access.align, alignment.modulus):
            self.forbid(MISALIGNED, access.on)
        elif alignment.modulus < access.align:
            self._doubt(MISALIGNED, access.on, "where the stack or a constant lies")

    def take_stack_accesses(self) -> list[PrivateAccess]:
        """Gives the accesses since the last call."""
        accesses, self._stack_accesses = self._stack_accesses, []
        return accesses

    def forget_stack(self, offsets: range) -> None:
        """On this path, these bytes are no longer the function's own."""
        if not offsets:
            return
        for offset in [offset for offset in self._stacked if offset in offsets]:
            old = self._stacked.pop(offset)
            if self.runs is not TRUE:
                self._stacked[offset] = self.simple(p.select, i8, self.runs, self._stack_byte(offset), old)

    def _on_stack(self, address: Term, access: PrivateAccess) -> int:
        """Records an access to the stack, and returns its offset."""
        base, offset = base_and_offset(address)
        if base is not self.stack:
            raise UnsupportedError("it writes a constant, or uses an address that is neither fixed nor whole")
        self._stack_accesses.append(access._replace(offset=offset))
        return offset

    def _stack_byte(self, offset: int) -> Term:
        if offset not in self._stacked:
            self._stacked[offset] = self.unknown(8, "a byte of the stack that nothing wrote")
        return self._stacked[offset]

    def push(self, address: Term, value: Term, on: Term = TRUE, *, align: int = 1) -> None:
        start = self._on_stack(address, PrivateAccess(0, value.type.bits // 8, on, align, writes=True))
        for at, byte in enumerate(self.unpacked(self.simple.fields(value), i8.with_lanes(value.type.bits // 8)), start):
            self._stacked[at] = byte if on is TRUE else self.simple(p.select, i8, on, byte, self._stack_byte(at))

    def _private_read(self, address: Term, type_: Type, on: Term, align: int) -> Term:
        (base, offset), size = base_and_offset(address), type_.bits // 8
        access = PrivateAccess(offset, size, on, align)
        if base in self._constants:
            constant = self._constants[base]
            content = constant.content[offset : offset + size] if offset >= 0 else b""
            self.require_aligned(constant.alignment.after(offset), access)
            if len(content) < size:
                self._doubt("it reads outside a constant", on, "what lies beside the constant")
            known = self.packed([from_bits(byte, i8) for byte in content])
            beyond = self.guess(8 * (size - len(content)), "what lies beside a constant")
            return self.simple.typed((*known, *beyond), type_)
        if base.op is p.add:
            for table, index in operand_orders(base):
                if table in self._constants and not self._is_private(index):
                    place = p.select(on, index + from_bits(offset, i64), 0)
                    self.require_aligned(self._constants[table].alignment, access)
                    self.forbid(MISALIGNED, self.scalar(~p.eq(place & align - 1, 0)))
                    return self.scalar(lookup(place, type_, table=self._constants[table].content))
        start = self._on_stack(address, access)
        return self.simple.typed(self.packed([self._stack_byte(at) for at in range(start, start + size)]), type_)
