"""How hard a choice of instructions presses on the busiest ports.

That is a maximum and not a sum, so no price for each instruction can stand for it. Each instruction's load on all the
ports is instead packed into one integer, which adds up as a price does.
"""

from collections.abc import Mapping, Sequence

_FIELD = 40  # bits
_UNIT = 1000  # of a cycle
_SHARPNESS = 8  # a smooth maximum also rewards relieving one of two ports that tie
_PRICE_WEIGHT = 0.15


class Ports:
    def __init__(self, prices: Sequence[int], pressures: Sequence[Mapping[str, float]]) -> None:
        names = dict.fromkeys(port for each in pressures for port in each)
        self._prices, self._pressures = prices, pressures
        self._places = {port: _FIELD * (1 + place) for place, port in enumerate(names)}
        self.loads = [
            price + sum([round(_UNIT * cycles) << self._places[port] for port, cycles in each.items()])
            for price, each in zip(prices, pressures, strict=True)
        ]

    def _unpacked(self, load: int) -> list[int]:
        return [load >> place & (1 << _FIELD) - 1 for place in self._places.values()]

    def strain(self, load: int) -> float:
        busiest: float = sum([each**_SHARPNESS for each in self._unpacked(load)]) ** (1 / _SHARPNESS)
        return busiest + _PRICE_WEIGHT * (load & (1 << _FIELD) - 1)

    def cycles_and_price(self, load: int) -> tuple[int, int]:
        """The cycles are in hundredths, as shares of a port are rounded."""
        return round(100 * max(self._unpacked(load), default=0) / _UNIT), load & (1 << _FIELD) - 1

    def prices_at(self, load: int) -> list[int]:
        """What each instruction would add to the strain of this load."""
        cycles = self._unpacked(load)
        weights = [(each / (max(cycles) or 1)) ** (_SHARPNESS - 1) for each in cycles]
        shares = {
            port: _UNIT * weight / (sum(weights) or 1) for port, weight in zip(self._places, weights, strict=True)
        }
        return [
            round(2 * _PRICE_WEIGHT * price + sum([shares[port] * cycles for port, cycles in each.items()]))
            + bool(price)
            for price, each in zip(self._prices, self._pressures, strict=True)
        ]
