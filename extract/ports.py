"""The pressure that a choice of instructions puts on the busiest ports.

Pressure is a maximum and not a sum, so no price for each instruction can stand for it. An instruction's price and its
ticks on every port are instead packed into the fields of one integer, its load, and loads add up as prices do.
"""

from collections.abc import Sequence

from eqsel.rules.cost_model import DISPATCH, CostModel, ticks

_FIELD_BITS = 40
_FIELD_MASK = (1 << _FIELD_BITS) - 1


class Ports:
    def __init__(self, model: CostModel, prices: Sequence[int], usages: Sequence[Sequence[tuple[str, float]]]) -> None:
        """Each candidate has a price, and a usage that lists its cycles on each port."""
        kinds = {usage: kind for kind, usage in enumerate(dict.fromkeys(usages))}  # Many candidates share each.
        names = dict.fromkeys(port for usage in kinds for port, _ in usage)
        self._prices, self._usages, self._kinds = prices, list(kinds), [kinds[usage] for usage in usages]
        self._sharpness, self._price_weight = model.sharpness, model.price_in_pressure
        self._shifts = {port: _FIELD_BITS * (1 + place) for place, port in enumerate(names)}
        packed = [sum([ticks(cycles) << self._shifts[port] for port, cycles in usage]) for usage in kinds]
        self.loads = [price + packed[kind] for price, kind in zip(prices, self._kinds, strict=True)]
        self._busiest: dict[int, float] = {}

    def _unpacked(self, load: int) -> list[int]:
        return [load >> shift & _FIELD_MASK for shift in self._shifts.values()]

    def pressure(self, load: int) -> float:
        """Returns a smooth maximum of the time on each port, plus a little of the total price."""
        times, sharpness = load >> _FIELD_BITS, self._sharpness
        if times not in self._busiest:
            self._busiest[times] = sum([time**sharpness for time in self._unpacked(load)]) ** (1 / sharpness)
        return self._busiest[times] + self._price_weight * (load & _FIELD_MASK)

    def cycles_then_dispatch(self, load: int) -> int:
        """Orders loads as finished code is ranked. Cycles are rounded to hundredths, as the shares of a port are."""
        hundredths = round(100 * max(self._unpacked(load), default=0) / ticks(1))
        dispatch = load >> self._shifts[DISPATCH] & _FIELD_MASK if DISPATCH in self._shifts else 0
        return (hundredths << _FIELD_BITS | dispatch) << _FIELD_BITS | load & _FIELD_MASK

    def prices_at(self, load: int) -> list[int]:
        """Estimates what each candidate would add to the pressure of this load. Only what was free stays free."""
        times = self._unpacked(load)
        weights = [(time / (max(times) or 1)) ** (self._sharpness - 1) for time in times]
        shares = {
            port: ticks(1) * weight / (sum(weights) or 1) for port, weight in zip(self._shifts, weights, strict=True)
        }
        added = [sum([shares[port] * cycles for port, cycles in usage]) for usage in self._usages]
        return [
            round(2 * self._price_weight * price + added[kind]) + (price > 0)
            for price, kind in zip(self._prices, self._kinds, strict=True)
        ]
