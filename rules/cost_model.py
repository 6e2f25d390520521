"""Every weight that steers a choice between instructions. What an instruction costs is measured, and is not here.

Prices and weights are in cycles unless their comment says otherwise.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

DISPATCH = "dispatch"
"""The resource that every micro-operation uses, whichever port it goes to."""


@dataclass(frozen=True)
class CostModel:
    # A policy that overrules the measurements. Reported costs stay the measured ones.
    preferred: str = ""  # Selection counts a mnemonic that matches this regular expression as one cycle of dispatch.

    # The price of one instruction
    port_share: float = 0.5  # This much of the time on its busiest port counts, as other ports may be the bottleneck.
    tied_operand: float = 0.05  # An instruction that overwrites an operand may need a copy of it.
    immediate: float = 0.002  # An immediate makes the instruction longer.
    folded_load: float = 0.08  # A value that two instructions use should be loaded once.

    # The search for shuffles
    tied_shuffle: float = 0.1  # A shuffle's sources are often needed again, so a copy is likelier.
    across_blocks: float = 0.01  # AMD's processors take longer over a permute than over a move of a whole block.
    shared_control: float = 0.7  # A shuffle that can reuse another's constants pays this share of its price.

    # Planning lowerings
    lowering_step: float = 0.001  # Each lowering costs something, so that the cheapest cannot lead back to itself.
    least_for_a_lane: float = 0.75  # Scalarised work costs at least this for each lane.
    lane_crossing: float = 1.2  # Scalarising costs this many times its price, as its moves all crowd one port.
    fused_share: float = 0.8  # An operation costs at least this share of a plain instruction, as one may do two.
    vector_step: float = 2  # A step on one vector register is expected to cost as much as this many plain operations.
    close_lowering: float = 1.4  # A lowering within this factor of the best is kept as an alternative.

    # Pruning before types are legal
    close_term: float = 1.15  # A second extraction within this factor of the best is legalised too.
    field_of_an_access: float = 0.3  # A load or store of structures costs this more for each 128 bits of a field.
    estimate_error: float = 1.3  # The input itself is legalised too, if it is within this factor.

    # Selection
    line_for_size: float = 100  # Each line of assembly costs this more when the objective is size.
    expected_copy: float = 1.5  # The dispatch time of a copy that seems likely is weighted by this factor.
    proven_copy: float = 0.5  # Tied instructions cost this more once allocation has needed a copy.
    mode_change: float = 4  # Each line, and each change of lane width, costs this on a machine with modes.
    price_in_pressure: float = 0.15  # The total price is added to the pressure on the ports with this weight.
    sharpness: int = 8  # Pressure is this norm of the ports' loads, so relieving one of two that tie also counts.
    hoisted: float = 0.01  # Work outside a loop still holds a register, which an immediate does not.
    hoisted_divisor: int = 200  # It also keeps this fraction of its price, so that the cheaper of two ways wins.

    def prefers(self, mnemonic: str) -> bool:
        return bool(self.preferred and re.fullmatch(self.preferred, mnemonic))

    def price(self, pressure: Mapping[str, float]) -> float:
        """Sums up the cycles that an instruction takes of dispatch and of each port as one figure."""
        busiest = max((cycles for port, cycles in pressure.items() if port != DISPATCH), default=0)
        return pressure.get(DISPATCH, 0) + self.port_share * busiest

    def hoisted_ticks(self, price: int) -> int:
        """Discounts a price in ticks for work that is done once, before a loop."""
        return min(price, ticks(self.hoisted) + price // self.hoisted_divisor)


def ticks(cycles: float) -> int:
    """Converts to thousandths of a cycle. Extraction adds and subtracts prices, which must not gather rounding."""
    return round(1000 * cycles)
