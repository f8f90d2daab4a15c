"""Which filters the samples must pass."""

from cruxtune.core.config.section import Section
from cruxtune.core.filters import FILTER_SETS, Filter, FilterSet


class FilterConfig(Section):
    """The filters that a sample must pass. docs/data.md says what each one rejects."""

    base: FilterSet | None = None
    """The set of filters to start from. `paper` has all of the CRUXEval paper's filters.

    `runnable` asks only for a repeatable, literal output and no access to the system. `null` takes
    `runnable` for imported functions and the wide grammar, and `paper` for other generated ones.
    """
    add: tuple[Filter, ...] = ()
    """Filters to apply in addition to those of `data.filters.base`."""
    skip: tuple[Filter, ...] = ()
    """Filters to switch off.

    Without `length`, a synthesised function with its assertion may have up to 700 characters.
    """

    def resolve(self, default: FilterSet) -> frozenset[str]:
        """The names of the filters in force, for a source whose usual set is `default`."""
        return FILTER_SETS[self.base or default].union(self.add).difference(self.skip)
