"""Which filters the samples must pass."""

from cruxtune.core.config.section import Section
from cruxtune.core.filters import FILTER_SETS, Filter, FilterSet


class FilterConfig(Section):
    base: FilterSet | None = None
    """None takes `runnable` for imported functions and `paper` for generated ones."""
    add: tuple[Filter, ...] = ()
    """Filters to apply besides those of `base`."""
    skip: tuple[Filter, ...] = ()
    """Filters to leave out."""

    def resolve(self, default: FilterSet) -> frozenset[str]:
        """The names of the filters in force, for a source whose usual set is `default`."""
        return FILTER_SETS[self.base or default].union(self.add).difference(self.skip)
